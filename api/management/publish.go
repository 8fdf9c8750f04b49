package management

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"net/http"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/api/internal/publisher"
	"github.com/settmq/sett/api/lenient"
	"github.com/settmq/sett/api/messagejson"
	"github.com/settmq/sett/core/field"
	"github.com/settmq/sett/core/props"
)

const encodingString = "string" // RabbitMQ's name for a payload that is text

// amqpProperties are a message's properties with their AMQP names.
type amqpProperties struct {
	ContentType     string      `json:"content_type,omitempty" example:"text/plain"`
	ContentEncoding string      `json:"content_encoding,omitempty"`
	Headers         field.Table `json:"headers,omitzero" swaggertype:"object"`
	DeliveryMode    uint8       `json:"delivery_mode,omitzero" example:"2"` // 2 is persistent.
	Priority        uint8       `json:"priority,omitzero"`
	CorrelationID   string      `json:"correlation_id,omitempty"`
	ReplyTo         string      `json:"reply_to,omitempty"`
	Expiration      string      `json:"expiration,omitempty" example:"60000"` // Milliseconds.
	MessageID       string      `json:"message_id,omitempty"`
	Timestamp       uint64      `json:"timestamp,omitzero"`
	Type            string      `json:"type,omitempty"`
	UserID          string      `json:"user_id,omitempty" example:"guest"`
	AppID           string      `json:"app_id,omitempty"`
	ClusterID       string      `json:"cluster_id,omitempty"`
} // @name Properties

func newAMQPProperties(p props.Properties) amqpProperties {
	return amqpProperties{
		p.ContentType, p.ContentEncoding, p.Headers, p.DeliveryMode, p.Priority, p.CorrelationID, p.ReplyTo,
		p.Expiration, p.MessageID, p.Timestamp, p.Type, p.UserID, p.AppID, p.ClusterID,
	}
}

func (p *amqpProperties) toProperties() *props.Properties {
	return &props.Properties{
		ContentType: p.ContentType, ContentEncoding: p.ContentEncoding, Headers: p.Headers, DeliveryMode: p.DeliveryMode,
		Priority: p.Priority, CorrelationID: p.CorrelationID, ReplyTo: p.ReplyTo, Expiration: p.Expiration,
		MessageID: p.MessageID, Timestamp: p.Timestamp, Type: p.Type, UserID: p.UserID, AppID: p.AppID, ClusterID: p.ClusterID,
	}
}

type payloadRequest struct {
	RoutingKey *string        `json:"routing_key" example:"jobs" validate:"required"`
	Properties amqpProperties `json:"properties"`
	Payload    *string        `json:"payload" example:"hello" validate:"required"`
	Encoding   string         `json:"payload_encoding" enums:"string,base64" default:"string"`
} // @name PayloadRequest

func (r *payloadRequest) decodeBody() ([]byte, error) {
	if r.RoutingKey == nil || r.Payload == nil {
		return nil, httpx.NewBadRequest(`the fields "routing_key" and "payload" are both needed`)
	}
	switch cmp.Or(r.Encoding, encodingString) {
	case encodingString:
		return []byte(*r.Payload), nil
	case messagejson.EncodingBase64:
		body, err := messagejson.DecodeBase64(nil, []byte(*r.Payload))
		if err != nil {
			return nil, httpx.NewBadRequest(`field "payload": %v`, err)
		}
		return body, nil
	}
	return nil, httpx.NewBadRequest(`field "payload_encoding" must be string or base64, not %.40q`, r.Encoding)
}

type payloadResult struct {
	Routed bool `json:"routed" example:"true" validate:"required"`
} // @name PayloadResult

// @Summary		Publish a message
// @Description	As in RabbitMQ, it is persistent only with `"delivery_mode": 2`.
// @Tags			messages
// @Param			message	body		payloadRequest	true	"The message"
// @Success		200		{object}	payloadResult	"It is safe in every queue that it reached"
// @Router			/api/exchanges/{vhost}/{exchange}/publish [post]
func publishPayload(req *httpx.Request) error {
	client, err := connect(req, nil)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := req.ReadPublishBody(&text, 2*req.Broker.MaxMessageSize()+httpx.MaxDocumentBytes); err != nil {
		return err
	}
	var request payloadRequest
	if err := httpx.Unmarshal(text.Bytes(), &request, json.WithUnmarshalers(json.JoinUnmarshalers(
		lenient.EmptyList[amqpProperties](), lenient.EmptyList[field.Table]()))); err != nil {
		return err
	}
	body, err := request.decodeBody()
	if err != nil {
		return err
	}
	d, err := client.NewPublishRequest(req.ExchangeParam("exchange"), *request.RoutingKey, request.Properties.toProperties(), body)
	if err != nil {
		return err
	}
	d.Mandatory = true
	switch result, err := publisher.PublishOne(req.HTTP.Context(), client, d); {
	case result.Error != nil && result.Error.Status == http.StatusTooManyRequests:
		return httpx.NewBadRequest("%v", err) // as in RabbitMQ
	case err == nil, result.Error != nil && result.Error.Status == http.StatusUnprocessableEntity:
		return req.WriteJSON(http.StatusOK, payloadResult{err == nil})
	default:
		return err
	}
}
