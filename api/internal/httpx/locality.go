package httpx

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// findNonLocalCause returns why r does not count as a direct request from this machine, or "" if it does. The
// result contains no client-supplied text.
func findNonLocalCause(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil || !peer.Addr().IsLoopback() {
		return "does not come from a loopback address"
	}
	for name := range r.Header {
		switch {
		case name == "Forwarded", name == "Via":
			return "has the proxy header " + name
		case name == "X-Real-Ip":
			return "has the proxy header X-Real-IP"
		case strings.HasPrefix(name, "X-Forwarded-"):
			return "has an X-Forwarded-* proxy header"
		}
	}
	if !r.ProtoAtLeast(1, 1) { // nginx's default proxy_pass adds no header
		return "uses HTTP/1.0, as proxies do"
	}
	if !isLoopbackHost(r.Host) { // DNS rebinding
		return "has a Host that is not a loopback name"
	}
	return ""
}

func isLoopbackHost(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	if strings.EqualFold(host, "localhost") {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}
