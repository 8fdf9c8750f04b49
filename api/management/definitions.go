package management

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core/access"
)

const (
	maxDefinitionsBytes = 256 << 20
	maxProblemsInReason = 20
)

// @Summary		Export the definitions of the broker, or of one virtual host
// @Description	For administrators. The broker's include the users' password hashes, but no tokens.
// @Tags			definitions
// @Success		200	{object}	definitions.File	"In RabbitMQ's format"
// @Router			/api/definitions [get]
// @Router			/api/definitions/{vhost} [get]
func (a *API) exportDefinitions(req *httpx.Request) error {
	if !req.HasPathParam("vhost") {
		return req.WriteJSON(http.StatusOK, definitions.Export(req.Broker, a.config.Version))
	}
	v, err := resolveVHost(req)
	if err != nil {
		return err
	}
	return req.WriteJSON(http.StatusOK, definitions.ExportVHost(v, a.config.Version))
}

// An importError is a managementError that lists every problem that prevents the import.
type importError struct {
	managementError
	Problems []string `json:"problems" example:"queue 'log' in vhost '/': streams are not supported"`
} // @name ImportRefusal

// @Summary		Import definitions into the broker, or into one virtual host
// @Description	For administrators. The whole file is checked first, and if any of it cannot be honoured nothing is imported.
// @Description	An import deletes nothing, and never creates `guest`. Policies in a file from RabbitMQ get the effect that they had there.
// @Tags			definitions
// @Param			definitions			body		definitions.File	true	"Or a form with the file in the field `file`"
// @Param			dry_run				query		bool				false	"Check and report, but change nothing"
// @Param			skip_unsupported	query		bool				false	"Leave out what cannot be honoured, and import the rest"
// @Param			report				query		bool				false	"Answer with what was imported and what was left out"
// @Success		200					{object}	definitions.Report	"With any of the three parameters"
// @Success		204					"It is all on disk"
// @Failure		400					{object}	importError	"Nothing was imported"
// @Router			/api/definitions [post]
// @Router			/api/definitions/{vhost} [post]
func importDefinitions(req *httpx.Request) error {
	dryRun, skip, report := req.Query.Bool("dry_run", false), req.Query.Bool("skip_unsupported", false), req.Query.Bool("report", false)
	if err := req.Query.Finish(); err != nil { // strict, because ignoring a misspelt dry_run would run the import
		return err
	}
	if _, err := resolveVHosts(req); err != nil {
		return err
	}
	file, err := readDefinitions(req)
	if err != nil {
		return err
	}
	plan := definitions.NewPlan(req.Broker, file, req.Identity.Name(), req.PathParam("vhost"))
	if len(plan.Problems) > 0 && !skip {
		return req.WriteJSON(http.StatusBadRequest, newImportError(plan.Problems))
	}
	if !dryRun {
		onUser := func(change access.UserChange) { logUserChange(req, change) }
		onPermission := func(p access.Permission) { logPermissionChange(req, p) }
		if err := plan.Apply(onUser, onPermission); err != nil {
			return err
		}
	}
	if dryRun || skip || report {
		return req.WriteJSON(http.StatusOK, plan.Report())
	}
	return req.WriteStatus(http.StatusNoContent)
}

func newImportError(problems []string) importError {
	reason := "nothing was imported, because this cannot be honoured: " + strings.Join(problems[:min(len(problems), maxProblemsInReason)], "; ")
	if more := len(problems) - maxProblemsInReason; more > 0 {
		reason += fmt.Sprintf("; and %d more", more)
	}
	return importError{managementError{Error: "bad_request", Reason: reason}, problems}
}

func readDefinitions(req *httpx.Request) (*definitions.File, error) {
	body, err := req.ReadBody(maxDefinitionsBytes)
	if err != nil {
		return nil, err
	}
	content, err := extractUpload(req.HTTP.Header.Get("Content-Type"), bytes.NewReader(body))
	if err != nil {
		return nil, httpx.NewBadRequest(`the form has no field "file": %v`, err)
	}
	file, err := definitions.Read(content)
	return file, httpx.TranslateJSONError(err)
}

// extractUpload returns the field "file" of a multipart form, or body itself for any other contentType.
func extractUpload(contentType string, body io.Reader) (io.Reader, error) {
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	if mediaType != "multipart/form-data" {
		return body, nil
	}
	for form := multipart.NewReader(body, parameters["boundary"]); ; {
		if part, err := form.NextPart(); err != nil || part.FormName() == "file" {
			return part, err
		}
	}
}
