package monitor

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/settmq/sett/api/definitions"
	"github.com/settmq/sett/core/spec"
)

// A Binding is a binding with the name that it has in URLs.
type Binding struct {
	definitions.Binding
	PropertiesKey string `json:"properties_key" example:"order.%23"`
} // @name Binding

// BindingOf describes a binding.
func BindingOf(vhost string, binding spec.Binding) Binding {
	return Binding{definitions.BindingOf(vhost, binding), PropertiesKey(binding)}
}

// PropertiesKey distinguishes a binding from others with the same source and destination. It is the escaped
// routing key and, if there are arguments, a tilde and their hash.
func PropertiesKey(binding spec.Binding) string {
	key := strings.ReplaceAll(url.QueryEscape(binding.RoutingKey), "~", "%7E")
	if len(binding.Arguments) == 0 {
		return cmp.Or(key, "~")
	}
	hash := sha256.Sum256([]byte(binding.Arguments.Canonical()))
	return key + "~" + base64.RawURLEncoding.EncodeToString(hash[:12])
}
