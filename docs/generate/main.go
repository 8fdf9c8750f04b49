// Command generate writes the OpenAPI 3 document for the annotated handlers in a directory.
//
//	generate DIR FILE
//
// swag reads the annotations and writes Swagger 2. This converts that, and adds what all routes
// share, so that an annotation names only what is particular to its route: a failure needs just a
// status and a description, and neither credentials, ?vhost= nor the common failures are repeated.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: generate DIR FILE")
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func generate(dir, file string) error {
	swagger, err := runSwag(dir)
	if err != nil {
		return err
	}
	document, err := convert(swagger)
	if err != nil {
		return err
	}
	completeDocument(document)
	if err := document.Validate(context.Background()); err != nil {
		return err
	}
	text, err := json.MarshalIndent(document, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(text, '\n'), 0o644)
}

// convert keeps the examples of parameters, which swag writes although Swagger 2 has no place for them.
func convert(swagger *openapi2.T) (*openapi3.T, error) {
	examples := map[[4]string]any{}
	for path, item := range swagger.Paths {
		for method, operation := range item.Operations() {
			for _, p := range operation.Parameters {
				examples[[4]string{path, method, p.In, p.Name}] = p.Extensions["example"]
			}
		}
	}
	document, err := openapi2conv.ToV3(swagger)
	if err != nil {
		return nil, err
	}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			for _, p := range operation.Parameters {
				p.Value.Example = examples[[4]string{path, method, p.Value.In, p.Value.Name}]
			}
		}
	}
	return document, nil
}

func runSwag(dir string) (*openapi2.T, error) {
	temporaryDirectory, err := os.MkdirTemp("", "swag")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temporaryDirectory)
	swag := exec.Command("go", "tool", "swag", "init", "--dir", dir, "--generalInfo", "doc.go", "--outputTypes", "json", "--output", temporaryDirectory)
	if output, err := swag.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("swag: %w\n%s", err, output)
	}
	text, err := os.ReadFile(filepath.Join(temporaryDirectory, "swagger.json"))
	if err != nil {
		return nil, err
	}
	var swagger openapi2.T
	return &swagger, json.Unmarshal(text, &swagger)
}
