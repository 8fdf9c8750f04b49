package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// completeDocument adds what all routes share and the annotations omit.
func completeDocument(document *openapi3.T) {
	document.Components.SecuritySchemes = openapi3.SecuritySchemes{
		"password": {Value: openapi3.NewSecurityScheme().WithType("http").WithScheme("basic")},
		"token":    {Value: openapi3.NewSecurityScheme().WithType("http").WithScheme("bearer")},
	}
	document.Security = openapi3.SecurityRequirements{{"password": {}}, {"token": {}}}
	document.Components.Responses = openapi3.ResponseBodies{}
	expandFormats(document.Components.Schemas)
	addExamples(document.Components.Schemas)
	for path, item := range document.Paths.Map() {
		for _, operation := range item.Operations() {
			addRawMessage(operation)
			completeResponses(operation)
			completeManagement(document.Components, path, operation)
			completeOperation(document.Components, path, operation)
		}
	}
}

func completeOperation(components *openapi3.Components, path string, operation *openapi3.Operation) {
	format, common := newProblemFormat(components), []int{400, 401, 403, 404, 500, 503}
	switch {
	case slices.Contains([]string{"/healthz", "/readyz", "/openapi.json"}, path):
		operation.Security, common = openapi3.NewSecurityRequirements(), nil
	case strings.HasPrefix(path, "/api/"):
		format, common = newManagementFormat(components), []int{400, 401, 404, 503}
	case !strings.HasPrefix(path, "/v1/"):
		common = []int{401, 403}
	case operation.Parameters.GetByInAndName("query", "vhost") == nil:
		operation.AddParameter(openapi3.NewQueryParameter("vhost").WithDescription("The virtual host").
			WithSchema(openapi3.NewStringSchema().WithDefault("/")))
	}
	if operation.RequestBody != nil {
		common = append(common, 408, 413)
	}

	for code, response := range operation.Responses.Map() {
		if status, _ := strconv.Atoi(code); status >= 400 && len(response.Value.Content) == 0 {
			response.Value = format.newResponse(status, *response.Value.Description)
		}
	}
	for _, status := range common {
		if operation.Responses.Status(status) == nil {
			operation.Responses.Set(strconv.Itoa(status), format.newSharedResponse(status))
		}
	}
}
