// Gen writes the method structs of package wire into the current directory, from the AMQP
// specification that comes with the amqp091-go module.
package main

import (
	"bytes"
	_ "embed"
	"encoding/xml"
	"fmt"
	"go/format"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"
)

const (
	specModule = "github.com/rabbitmq/amqp091-go"
	specFile   = "spec/amqp0-9-1.stripped.extended.xml"
	outputFile = "methods_gen.go"
)

//go:embed methods.tmpl
var methodsTemplate string

func main() {
	source, err := generate()
	if err == nil {
		err = os.WriteFile(outputFile, source, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func generate() ([]byte, error) {
	s, err := loadSpec()
	if err != nil {
		return nil, err
	}
	var source bytes.Buffer
	if err := template.Must(template.New(outputFile).Parse(methodsTemplate)).Execute(&source, s.methods()); err != nil {
		return nil, err
	}
	return format.Source(source.Bytes())
}

func loadSpec() (*spec, error) {
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", specModule)
	list.Stderr = os.Stderr
	dir, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", specModule, err)
	}
	data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), specFile))
	if err != nil {
		return nil, fmt.Errorf("read the specification (has `go mod download` run?): %w", err)
	}
	var s spec
	return &s, xml.Unmarshal(data, &s)
}
