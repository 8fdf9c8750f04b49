package api

import (
	"net/http"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/docs"
)

type healthStatus struct {
	Status string `json:"status" example:"ok" validate:"required"`
} // @name Health

// @Summary	Check that the broker is alive
// @Tags		health
// @Success	200	{object}	healthStatus
// @Failure	503	"The store has failed, or the broker has stopped"
// @Router		/healthz [get]
// @Router		/healthz [head]
func (s *Server) checkLiveness(req *httpx.Request) error {
	select {
	case <-s.broker.Done():
		return httpx.NewProblem(http.StatusServiceUnavailable, "the broker has stopped")
	default:
		return req.WriteJSON(http.StatusOK, healthStatus{"ok"})
	}
}

// @Summary		Check that the broker takes clients
// @Description	A resource alarm leaves it ready, because consumers must get in to clear the alarm.
// @Tags			health
// @Success		200	{object}	healthStatus
// @Failure		503	"The broker is shutting down, or its writes are stalled"
// @Router			/readyz [get]
// @Router			/readyz [head]
func (s *Server) checkReadiness(req *httpx.Request) error {
	if s.broker.Stopping() {
		return httpx.NewProblem(http.StatusServiceUnavailable, "the broker is shutting down")
	}
	if s.config.CheckWrites != nil {
		if err := s.config.CheckWrites(); err != nil {
			return httpx.NewProblem(http.StatusServiceUnavailable, "%v", err)
		}
	}
	return s.checkLiveness(req)
}

// @Summary	Get this document
// @Tags		health
// @Success	200	{object}	object	"OpenAPI 3"
// @Router		/openapi.json [get]
func serveOpenAPI(req *httpx.Request) error {
	return req.WriteBody(http.StatusOK, httpx.JSONType, []byte(docs.OpenAPI))
}
