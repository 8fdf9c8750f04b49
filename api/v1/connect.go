package v1

import (
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core"
)

// connectWithoutBody is connectBeforeBody for a route that takes no request body. It rejects a request that has
// one.
func connectWithoutBody(req *httpx.Request) (*core.Client, error) {
	client, err := connectBeforeBody(req)
	if err != nil {
		return nil, err
	}
	return client, req.RequireEmptyBody()
}

// connectBeforeBody returns a client in the virtual host of the vhost parameter. It rejects invalid and unknown
// query parameters, so the handler must read its own parameters first.
func connectBeforeBody(req *httpx.Request) (*core.Client, error) {
	vhost := req.Query.String("vhost", core.DefaultVHost)
	if err := req.Query.Finish(); err != nil {
		return nil, err
	}
	return req.Connect(vhost)
}

// connectAndDecode is connectBeforeBody, and also decodes the JSON body into request.
func connectAndDecode(req *httpx.Request, request any) (*core.Client, error) {
	client, err := connectBeforeBody(req)
	if err != nil {
		return nil, err
	}
	return client, req.DecodeStrict(request)
}
