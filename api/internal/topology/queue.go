package topology

import (
	"cmp"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
)

// ListQueues is the handler of the routes below.
//
//	@Summary	List the queues
//	@Tags		topology
//	@Success	200	{array}	monitor.Queue	"By name"
//	@x-listing	"pages"
//	@Router		/v1/queues [get]
//	@Router		/api/queues [get]
//	@Router		/api/queues/{vhost} [get]
func (h Handlers) ListQueues(req *httpx.Request) error {
	queues, err := h.CollectFromVHosts(req, (*core.VHost).Queues)
	if err != nil {
		return err
	}
	return req.WriteMappedList(queues, func(q core.QueueInfo) string { return q.Name }, h.Dialect.NewView(req).Queue)
}

// GetQueue is the handler of the routes below.
//
//	@Summary	Get a queue, with its consumers
//	@Tags		topology
//	@Success	200	{object}	monitor.Queue
//	@x-listing	"samples"
//	@Router		/v1/queues/{queue} [get]
//	@Router		/api/queues/{vhost}/{queue} [get]
func (h Handlers) GetQueue(req *httpx.Request) error {
	v, err := h.Dialect.ResolveVHost(req)
	if err != nil {
		return err
	}
	info, err := v.Queue(req.PathParam("queue"))
	if err != nil {
		return err
	}
	view := h.Dialect.NewView(req)
	q := view.Queue(info)
	q.ConsumerDetails = view.Consumers(v.Consumers(info.Name))
	return req.WriteObject(q)
}

// PutQueue is the handler of the routes below.
//
//	@Summary		Declare a queue
//	@Description	Under `/api`, as in RabbitMQ, a queue is durable only if the body says so.
//	@Tags			topology
//	@Param			settings	body	definitions.QueueSettings	false	"Empty for the defaults"
//	@Success		201			"It is new"
//	@Success		204			"It was there, with the same settings"
//	@Failure		409			"It is there with other settings, or is exclusive"
//	@Router			/v1/queues/{queue} [put]
//	@Router			/api/queues/{vhost}/{queue} [put]
func (h Handlers) PutQueue(req *httpx.Request) error {
	var settings definitions.QueueSettings
	client, err := h.Dialect.Connect(req, &settings)
	if err != nil {
		return err
	}
	if req.PathParam("queue") == "" { // the engine would generate a name, which the response does not return
		return httpx.NewBadRequest("a queue needs a name")
	}
	if err := h.Dialect.CheckArguments(settings.Arguments); err != nil {
		return err
	}
	settings.Durable = cmp.Or(settings.Durable, new(h.Dialect.IsDurableByDefault()))
	status, err := client.DeclareQueue(settings.Spec(req.PathParam("queue")))
	return req.WriteChangeResult(status.Created, err)
}

// DeleteQueue is the handler of the routes below.
//
//	@Summary	Delete a queue, with its messages and bindings
//	@Tags		topology
//	@Param		if-empty	query	bool	false	"Refuse if it has messages"
//	@Param		if-unused	query	bool	false	"Refuse if it has consumers"
//	@Success	204			"It is gone"
//	@Failure	409			"It is not empty, in use or exclusive"
//	@Router		/v1/queues/{queue} [delete]
//	@Router		/api/queues/{vhost}/{queue} [delete]
func (h Handlers) DeleteQueue(req *httpx.Request) error {
	ifUnused, ifEmpty := req.Query.Bool("if-unused", false), req.Query.Bool("if-empty", false)
	client, err := h.Dialect.Connect(req, nil)
	if err == nil {
		_, err = client.DeleteQueue(req.PathParam("queue"), ifUnused, ifEmpty)
	}
	return req.WriteChangeResult(false, err)
}
