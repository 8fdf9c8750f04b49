package api

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/api/internal/httpx"
)

func documentedOperations(t *testing.T) map[string]*openapi3.Operation {
	document, err := loadDocument()
	require.NoError(t, err)
	require.NoError(t, document.Validate(t.Context())) // which checks each example against its schema
	operations := map[string]*openapi3.Operation{}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			operations[method+" "+path] = operation
		}
	}
	return operations
}

func TestOpenAPIMatchesRouter(t *testing.T) {
	documented := documentedOperations(t)
	require.NoError(t, chi.Walk(start(t).routes, func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if documented[method+" "+route] == nil && !strings.HasPrefix(route, "/docs") {
			t.Errorf("%s %s is not in the document", method, route)
		}
		delete(documented, method+" "+route)
		return nil
	}))
	for line := range documented {
		t.Errorf("%s is not served", line)
	}
}

func hasExample(schema *openapi3.Schema) bool {
	switch {
	case schema.Example != nil || schema.Default != nil || len(schema.Enum) > 0:
		return true
	case schema.Items != nil:
		return hasExample(schema.Items.Value)
	}
	for _, property := range schema.Properties {
		if hasExample(property.Value) {
			return true
		}
	}
	return false
}

// A parameter may give its example in words, because "try it" would send a formal one.
func TestOpenAPIHasExamplesForV1(t *testing.T) {
	for line, operation := range documentedOperations(t) {
		if !strings.Contains(line, " /v1/") {
			continue
		}
		for _, ref := range operation.Parameters {
			if p := ref.Value; p.Example == nil && !p.Schema.Value.Type.Is("boolean") && !hasExample(p.Schema.Value) && !strings.Contains(p.Description, "such as") {
				t.Errorf("%s: parameter %s has no example", line, p.Name)
			}
		}
		contents := map[string]openapi3.Content{}
		if operation.RequestBody != nil {
			contents["the request"] = operation.RequestBody.Value.Content
		}
		for status, response := range operation.Responses.Map() {
			contents[status] = response.Value.Content
		}
		for name, content := range contents {
			for mediaType, media := range content {
				if media.Example == nil && len(media.Examples) == 0 && (mediaType == httpx.ProblemType || !hasExample(media.Schema.Value)) {
					t.Errorf("%s: %s as %s has no example", line, name, mediaType)
				}
			}
		}
	}
}

func TestOpenAPIHasExampleForEveryErrorCode(t *testing.T) {
	shown := map[string]bool{}
	for _, operation := range documentedOperations(t) {
		for _, response := range operation.Responses.Map() {
			if media := response.Value.Content[httpx.ProblemType]; media != nil {
				for code := range media.Examples {
					shown[code] = true
				}
			}
		}
	}
	field, _ := reflect.TypeFor[httpx.Problem]().FieldByName("Code")
	if actual, expected := slices.Sorted(maps.Keys(shown)), slices.Sorted(strings.SplitSeq(field.Tag.Get("enums"), ",")); !slices.Equal(actual, expected) {
		t.Errorf("got examples of %v, expected %v", actual, expected)
	}
}

// The handlers refuse what they do not know, so this finds a parameter that only the document has.
func TestOpenAPIParametersAreAccepted(t *testing.T) {
	f := start(t)
	for line, operation := range documentedOperations(t) {
		for _, ref := range operation.Parameters {
			if p := ref.Value; p.In == "query" && strings.Contains(line, " /v1/") {
				actual := f.do(strings.NewReplacer("{", "", "}", "").Replace(line)+"?"+p.Name+"=1&zzz=1", "").assertStatus(400)
				if strings.Contains(actual.body, `unknown parameter \"`+p.Name) {
					t.Errorf("%s does not know %s", line, p.Name)
				}
			}
		}
	}
}
