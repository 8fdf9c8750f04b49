package main

import (
	"regexp"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// completeManagement describes what the topology routes and those under /api share.
func completeManagement(components *openapi3.Components, path string, operation *openapi3.Operation) {
	addPathParameters(path, operation)
	kind, _ := operation.Extensions["x-listing"].(string)
	delete(operation.Extensions, "x-listing")
	if !strings.HasPrefix(path, "/api/") {
		return
	}
	operation.Tags = []string{"management: " + operation.Tags[0]}
	operation.Responses.Delete("409") // RabbitMQ answers 400
	if kind != "" {
		addListing(components, operation, kind == "pages")
	}
}

// addPathParameters adds those that are not annotated, so that one annotation can serve several paths.
func addPathParameters(path string, operation *openapi3.Operation) {
	examples := map[string]string{
		"vhost": "/", "queue": "jobs", "exchange": "events", "source": "events", "destination": "jobs", "kind": "q",
		"properties_key": "order.%23", "user": "app", "policy": "cap", "node": "sett@mail", "port": "5672", "profile": "heap",
		"address": "10.0.0.4:25672", "connection": "10.0.0.7:51234 -> 10.0.0.2:5672", "channel": "10.0.0.7:51234 -> 10.0.0.2:5672 (1)",
	}
	for _, match := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(path, -1) {
		if name := match[1]; operation.Parameters.GetByInAndName("path", name) == nil {
			parameter := openapi3.NewPathParameter(name).WithSchema(openapi3.NewStringSchema())
			parameter.Example = examples[name]
			operation.AddParameter(parameter)
		}
	}
}

// addListing describes the parameters of a route annotated with @x-listing "pages" or "samples".
func addListing(components *openapi3.Components, operation *openapi3.Operation, paged bool) {
	add := func(name, description string, schema *openapi3.Schema) {
		parameter := openapi3.NewQueryParameter(name).WithDescription(description).WithSchema(schema)
		if components.Parameters == nil {
			components.Parameters = openapi3.ParametersMap{}
		}
		components.Parameters[name] = &openapi3.ParameterRef{Value: parameter}
		operation.Parameters = append(operation.Parameters, &openapi3.ParameterRef{Ref: "#/components/parameters/" + name, Value: parameter})
	}
	text, flag, number := openapi3.NewStringSchema(), openapi3.NewBoolSchema(), openapi3.NewIntegerSchema()
	add("columns", "The only fields to give, such as `name,message_stats.publish`", text)
	if !paged {
		add("lengths_age", "Seconds of samples to give of each count, such as `60`", number)
		add("lengths_incr", "Seconds between those samples, such as `5`", number)
		add("msg_rates_age", "Seconds of samples to give of each counter, such as `60`", number)
		add("msg_rates_incr", "Seconds between those samples, such as `5`", number)
		return
	}
	add("name", "Text that a name must have, in either case, such as `jobs`", text)
	add("use_regex", "Whether `name` is a regular expression", flag)
	add("sort", "The field to sort by, such as `messages`", text)
	add("sort_reverse", "Whether to start with the largest", flag)
	add("page", "Gives one page, counted from 1, instead of the whole list", openapi3.NewIntegerSchema().WithMin(1))
	add("page_size", "The most items on a page", openapi3.NewIntegerSchema().WithMin(1).WithMax(500).WithDefault(100))

	media := operation.Responses.Status(200).Value.Content.Get("application/json")
	page := openapi3.NewObjectSchema().WithPropertyRef("items", media.Schema).WithRequired([]string{"items"})
	for _, name := range []string{"page", "page_size", "page_count", "item_count", "filtered_count", "total_count"} {
		page.WithProperty(name, number)
	}
	media.Schema = (&openapi3.Schema{OneOf: openapi3.SchemaRefs{media.Schema, page.NewRef()}}).NewRef()
}
