// Package web embeds and serves the management console: a single-page application of plain ES
// modules that calls only the public HTTP API.
//
// Start reading at assets/main.js. assets/app/app.js loads and renders the view that the URL
// selects, assets/app/pages.js lists the views, and assets/ui/dom.js is the virtual DOM.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"strings"
	"time"
)

//go:embed index.html assets
var files embed.FS

// contentSecurityPolicy restricts all resources and requests to the console's origin. Trusted Types
// makes the browser reject any assignment of a string to an HTML sink such as innerHTML.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves index.html at / and the static files under /assets/.
func Handler() http.Handler { return http.HandlerFunc(serveFile) }

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, "/")
	if name == "" {
		name = "index.html"
	}
	content, err := files.ReadFile(name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("Referrer-Policy", "no-referrer")
	// no-cache revalidates the ETag on each load, so a page never mixes modules of two versions.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
