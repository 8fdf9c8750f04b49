// Package definitions exports and imports a broker's users, virtual hosts, policies and topology,
// in the format of RabbitMQ's definitions files.
package definitions

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/settmq/sett/api/lenient"
)

// RabbitMQVersion is the release of RabbitMQ whose formats these are.
const RabbitMQVersion = "4.2.0"

// A File holds the definitions of a whole broker, or of one virtual host.
type File struct {
	RabbitVersion   string `json:"rabbit_version,omitempty" example:"4.2.0"`
	RabbitMQVersion string `json:"rabbitmq_version,omitempty" example:"4.2.0"`
	ProductName     string `json:"product_name,omitempty" example:"Sett"`
	ProductVersion  string `json:"product_version,omitempty"`
	Format          string `json:"rabbitmq_definition_format,omitempty" enums:"cluster,single_virtual_host"`

	// These describe the virtual host of a file that holds only one.
	OriginalVHost string         `json:"original_vhost_name,omitempty"`
	Metadata      *VHostSettings `json:"metadata,omitzero"`
	Limits        any            `json:"limits,omitzero" swaggerignore:"true"`

	Users            []User            `json:"users,omitzero"`
	VHosts           []VHost           `json:"vhosts,omitzero"`
	Permissions      []Permission      `json:"permissions,omitzero"`
	TopicPermissions []TopicPermission `json:"topic_permissions,omitzero"`
	Parameters       []Parameter       `json:"parameters,omitzero"`
	GlobalParameters []Parameter       `json:"global_parameters,omitzero"`
	Policies         []Policy          `json:"policies,omitzero"`
	Queues           []Queue           `json:"queues,omitzero"`
	Exchanges        []Exchange        `json:"exchanges,omitzero"`
	Bindings         []Binding         `json:"bindings,omitzero"`

	Unknown map[string]jsontext.Value `json:",embed" swaggerignore:"true"`
} // @name Definitions

// A TopicPermission limits a user's routing keys in RabbitMQ. Sett has none.
type TopicPermission struct {
	User     string `json:"user"`
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Write    string `json:"write"`
	Read     string `json:"read"`
} // @name TopicPermission

// A Parameter configures one of RabbitMQ's plugins or limits. Sett has none.
type Parameter struct {
	Component string `json:"component"`
	VHost     string `json:"vhost"`
	Name      string `json:"name"`

	Value jsontext.Value `json:"value,omitzero" swaggerignore:"true"`
} // @name Parameter

// Read parses a file in UTF-8 or, if it starts with a byte order mark, in UTF-16.
func Read(r io.Reader) (*File, error) {
	var f File
	if err := json.UnmarshalRead(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), &f, lenient.Options()); err != nil {
		return nil, err
	}
	if f.Users == nil && f.VHosts == nil && f.Permissions == nil && f.Parameters == nil && f.TopicPermissions == nil &&
		f.GlobalParameters == nil && f.Policies == nil && f.Queues == nil && f.Exchanges == nil && f.Bindings == nil {
		return nil, errors.New("this is not a definitions file: it has none of users, vhosts, permissions, policies, exchanges, queues and bindings")
	}
	return &f, nil
}

const (
	queueTypeArgument = "x-queue-type"
	undefined         = "undefined" // what some releases of RabbitMQ export for no queue type
)

func describe(kind, name, vhost string) string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", kind, name, vhost)
}

func defaultToTrue(b *bool) bool { return *cmp.Or(b, new(true)) }
