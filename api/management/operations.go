package management

import (
	"errors"
	"net/http"
	"net/http/pprof"
	profiles "runtime/pprof"

	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core/access"
)

// @Summary		Take a backup
// @Description	For administrators. It is a consistent copy of all that would outlast a restart, for `sett restore`.
// @Description	If it fails partway, the connection is cut. Corrupt messages are left out, and the file names them. That file
// @Description	can be restored, but the connection is cut after its last byte too, so that a script notices.
// @Tags			definitions
// @Produce		application/octet-stream
// @Param			allow_incomplete	query	bool	false	"End the response normally even if corrupt messages were left out"
// @Success		200	{file}	binary
// @Router			/api/backup [get]
func (a *API) streamBackup(req *httpx.Request) error {
	if err := req.Broker.Checkpoint(); err != nil {
		return err
	}
	req.Writer.Header().Set("Content-Type", "application/octet-stream")
	req.Writer.Header().Set("Content-Disposition", `attachment; filename="sett.backup"`)
	err := a.config.Backup(backupWriter{req})
	incomplete, isIncomplete := errors.AsType[incompleteBackupError](err)
	switch {
	case err == nil:
		req.Log.Info("a backup was taken", "user", req.Identity.Name())
		return nil
	case isIncomplete:
		for _, problem := range incomplete.Descriptions() {
			req.Log.Error("a backup is incomplete", "user", req.Identity.Name(), "problem", problem)
		}
		if req.HTTP.URL.Query().Get("allow_incomplete") == "true" {
			return nil
		}
	default:
		req.Log.Warn("a backup was cut short", "user", req.Identity.Name(), "error", err)
	}
	_ = http.NewResponseController(req.Writer).Flush() // lets the client distinguish this from an unreachable broker
	panic(http.ErrAbortHandler)                        // a normal end of the response would indicate success
}

// An incompleteBackupError reports a backup that can be restored, but omits corrupt messages.
type incompleteBackupError interface {
	error
	Descriptions() []string
}

// A backupWriter fails if the client stalls, because the store reclaims no space during a backup, or if the user
// loses the administrator tag.
type backupWriter struct{ *httpx.Request }

func (b backupWriter) Write(data []byte) (int, error) {
	if !b.Identity.HasTag(access.Administrator) {
		return 0, httpx.NewMissingTagError(b.Identity, access.Administrator)
	}
	httpx.SetWriteTimeout(b.Writer, httpx.ComputeWriteTimeout(len(data)))
	return b.Writer.Write(data)
}

// @Summary		Get metrics for Prometheus
// @Description	Needs the `monitoring` tag.
// @Tags			health
// @Produce		plain
// @Success		200	{string}	string
// @Router			/metrics [get]
func (a *API) serveMetrics(w http.ResponseWriter, r *http.Request) {
	httpx.SetWriteTimeout(w, httpx.RequestTimeout)
	a.metrics.ServeHTTP(w, r)
}

// serveProfile leaves out pprof's cmdline, because the command line may hold a password.
//
//	@Summary		List Go's profiles, or take one
//	@Description	For administrators, with `go tool pprof`: `heap`, `goroutine`, `profile?seconds=10` and so on.
//	@Tags			health
//	@Produce		application/octet-stream,html,plain
//	@Success		200	{file}	binary
//	@Failure		404	"There is no such profile"
//	@Router			/debug/pprof/ [get]
//	@Router			/debug/pprof/{profile} [get]
func serveProfile(req *httpx.Request) error {
	switch name := req.PathParam("profile"); {
	case name == "profile":
		pprof.Profile(req.Writer, req.HTTP)
	case name == "trace":
		pprof.Trace(req.Writer, req.HTTP)
	case name == "" || profiles.Lookup(name) != nil:
		pprof.Index(req.Writer, req.HTTP)
	default:
		return httpx.NewProblem(http.StatusNotFound, "no profile '%s'; /debug/pprof/ lists them", name)
	}
	return nil
}
