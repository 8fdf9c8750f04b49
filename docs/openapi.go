// Package docs holds the manual, and the OpenAPI document that the broker serves.
package docs

import _ "embed" // for the document

//go:generate go run ./generate ../api openapi.json

// OpenAPI is the OpenAPI 3 document, made from the annotations in package api.
//
//go:embed openapi.json
var OpenAPI string
