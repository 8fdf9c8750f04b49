package main

import (
	"github.com/getkin/kin-openapi/openapi3"
)

// expandFormats replaces placeholder formats with the schemas that Swagger 2 cannot express.
func expandFormats(schemas openapi3.Schemas) {
	listOf := func(name string) *openapi3.Schema {
		list := openapi3.NewArraySchema()
		list.Items = openapi3.NewSchemaRef("#/components/schemas/"+name, schemas[name].Value)
		return list
	}
	tagged := openapi3.NewObjectSchema().WithProperty("$string", openapi3.NewBytesSchema()).WithRequired([]string{"$string"})
	tagged.Description = "Bytes that are not UTF-8"
	expansions := map[string]*openapi3.Schema{
		"any":          openapi3.NewSchema().WithNullable(),
		"duration":     openapi3.NewOneOfSchema(openapi3.NewStringSchema(), openapi3.NewFloat64Schema()),
		"short-string": openapi3.NewOneOfSchema(openapi3.NewStringSchema().WithMaxLength(255), tagged),
		"messages":     listOf("Message").WithMaxItems(1000),
		"results":      listOf("PublishResult"),
	}
	for _, schema := range schemas {
		for _, property := range schema.Value.Properties {
			if old := property.Value; old != nil && expansions[old.Format] != nil {
				expanded := *expansions[old.Format]
				expanded.Description, expanded.Example, expanded.Default = old.Description, old.Example, old.Default
				property.Value = &expanded
			}
		}
	}
}

// addExamples gives whole examples to the objects of which a real one has only a few fields.
func addExamples(schemas openapi3.Schemas) {
	type object = map[string]any
	job := object{"resize": "cat.png"}
	for name, example := range map[string]object{
		"Message": {
			"exchange": "", "routing_key": "jobs", "persistent": true, "content_type": "application/json",
			"redelivered": false, "attempt": 1, "receipt": "rJ5Hc0TtS3mYxkQ2vW8nLdA",
			"lease_expires_at": "2027-01-02T15:04:35.000Z", "encoding": "json", "body": job,
		},
		"Batch":          {"messages": []any{object{"routing_key": "jobs", "body": job}}},
		"PublishResult":  {"routed": 1},
		"ConsumeRequest": {"ack": []any{}},
	} {
		schemas[name].Value.Example = example
	}
}

// addRawMessage describes a request whose body is a message and whose query holds the other fields.
// Its annotation is @x-raw-message "publish" or "rpc".
func addRawMessage(operation *openapi3.Operation) {
	kind, raw := operation.Extensions["x-raw-message"]
	if !raw {
		return
	}
	delete(operation.Extensions, "x-raw-message")
	body := openapi3.Content{
		"application/json": {Schema: openapi3.NewSchema().NewRef(), Example: map[string]any{"resize": "cat.png"}},
		"*/*":              {Schema: openapi3.NewStringSchema().WithFormat("binary").NewRef(), Example: "any bytes"},
	}
	operation.RequestBody = &openapi3.RequestBodyRef{
		Value: openapi3.NewRequestBody().WithDescription("The message, byte for byte").WithContent(body),
	}

	add := func(name, description string, schema *openapi3.Schema) {
		operation.AddParameter(openapi3.NewQueryParameter(name).WithDescription(description).WithSchema(schema))
	}
	text := openapi3.NewStringSchema().WithMaxLength(255)
	if kind == "publish" {
		const once = "A repeat of the key is not published, such as `order-42`"
		operation.AddParameter(openapi3.NewHeaderParameter("Idempotency-Key").WithDescription(once).WithSchema(text))
		add("idempotency_key", once, text)
		add("mandatory", "Whether a message that reaches no queue has failed", openapi3.NewBoolSchema().WithDefault(true))
		add("delay", "How long each queue holds it back, such as `10m`", openapi3.NewStringSchema())
		add("ttl", "How long it may wait in a queue, such as `1h`", openapi3.NewStringSchema())
		add("reply_to", "The queue to reply to, such as `replies`", text)
	}
	add("headers", "Headers as a JSON object, such as `{\"pages\":3}`", openapi3.NewStringSchema())
	add("persistent", "Whether it outlasts a restart in a durable queue", openapi3.NewBoolSchema().WithDefault(true))
	add("priority", "Higher goes first in a queue with `x-max-priority`, such as `5`", openapi3.NewIntegerSchema().WithMin(0).WithMax(255))
	add("timestamp", "Seconds since 1970, such as `1800000000`", openapi3.NewIntegerSchema().WithMin(0))
	for _, property := range [][2]string{
		{"content_type", "text/plain"}, {"content_encoding", "gzip"}, {"message_id", "m-1"}, {"correlation_id", "c-1"},
		{"type", "order.paid"}, {"app_id", "shop"}, {"user_id", "guest"}, {"cluster_id", "east"},
	} {
		add(property[0], "The AMQP property, such as `"+property[1]+"`", text)
	}
}

// completeResponses describes the responses that are not JSON.
func completeResponses(operation *openapi3.Operation) {
	ok := operation.Responses.Status(200)
	if ok == nil {
		return
	}
	content := ok.Value.Content
	if operation.Parameters.GetByInAndName("query", "raw") != nil || content["*/*"] != nil {
		content["*/*"] = &openapi3.MediaType{Schema: openapi3.NewStringSchema().WithFormat("binary").NewRef(), Example: "done"}
	}
	if stream := content["text/event-stream"]; stream != nil {
		stream.Example = ": connected\n\n" +
			`data: {"exchange":"","routing_key":"jobs","persistent":true,"redelivered":false,"attempt":1,"encoding":"text","body":"hello"}` + "\n\n"
	}
}
