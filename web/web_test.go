package web_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settmq/sett/web"
)

func fetchFile(path, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.Header.Set("If-None-Match", etag)
	web.Handler().ServeHTTP(w, r)
	return w
}

func TestHandlerServesAssetsWithContentSecurityPolicy(t *testing.T) {
	for path, contentType := range map[string]string{
		"/": "text/html", "/assets/main.js": "text/javascript", "/assets/styles/theme.css": "text/css", "/assets/logo.svg": "image/svg+xml",
	} {
		actual := fetchFile(path, "")
		require.Equal(t, http.StatusOK, actual.Code, path)
		require.Regexp(t, "^"+regexp.QuoteMeta(contentType), actual.Header().Get("Content-Type"), path)
		policy := actual.Header().Get("Content-Security-Policy")
		require.Contains(t, policy, "default-src 'none'", path)
		require.NotContains(t, policy, "unsafe", path)
		revalidated := fetchFile(path, actual.Header().Get("ETag"))
		require.Equal(t, http.StatusNotModified, revalidated.Code, path)
	}
}

func TestHandlerReturnsNotFoundForOtherPaths(t *testing.T) {
	for _, path := range []string{"/assets/", "/assets/ui", "/assets/../web.go", "/package.json", "/assets/missing.js"} {
		require.Equal(t, http.StatusNotFound, fetchFile(path, "").Code, path)
	}
}
