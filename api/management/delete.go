package management

import (
	"maps"
	"slices"

	"github.com/settmq/sett/api/internal/httpx"
)

// deleteBody has the members that RabbitMQ's management UI sends in the body of a DELETE, where they
// repeat the request line. Scripts that were copied from its requests send them too.
type deleteBody struct {
	VHost           string `json:"vhost"`
	Name            string `json:"name"`
	Mode            string `json:"mode"`
	Username        string `json:"username"`
	Reason          string `json:"reason"`
	Source          string `json:"source"`
	Destination     string `json:"destination"`
	DestinationType string `json:"destination_type"`
	PropertiesKey   string `json:"properties_key"`
}

// requireStrictDelete wraps the handler of a DELETE, and rejects unknown body members and every query parameter
// that is not in parameters. RabbitMQ ignores them, so that a misspelt condition such as if_empty=true deletes
// unconditionally.
func requireStrictDelete(handler httpx.Handler, parameters ...string) httpx.Handler {
	return func(req *httpx.Request) error {
		for _, name := range slices.Sorted(maps.Keys(req.Query.Remaining)) {
			if !slices.Contains(parameters, name) {
				req.Query.Failf("unknown parameter %q", name)
			}
		}
		if req.Query.Err != nil {
			return req.Query.Err
		}
		if err := req.DecodeStrict(new(deleteBody)); err != nil {
			return err
		}
		return handler(req)
	}
}
