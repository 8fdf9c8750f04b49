package definitions

import (
	"cmp"
	"fmt"

	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/spec"
)

// VHostSettings describe a virtual host. One that is absent keeps its value.
type VHostSettings struct {
	Description      *string  `json:"description,omitzero" example:"The web shop"`
	Tags             []string `json:"tags,omitzero" example:"production"`
	DefaultQueueType string   `json:"default_queue_type,omitempty" enums:"classic,quorum"`
	Protected        bool     `json:"protected_from_deletion,omitzero" swaggerignore:"true"`
	Tracing          bool     `json:"tracing,omitzero" swaggerignore:"true"`
} // @name VHostSettings

// Check returns an error for the settings that only RabbitMQ supports.
func (s *VHostSettings) Check() error {
	if s != nil && (s.Protected || s.Tracing) {
		return errcode.Errorf(errcode.Invalid, "protected_from_deletion and tracing are not supported")
	}
	return nil
}

// ApplyTo returns the virtual host's declaration with the fields that s sets replaced.
func (s *VHostSettings) ApplyTo(vhostSpec spec.VHost) spec.VHost {
	if s == nil {
		return vhostSpec
	}
	vhostSpec.Description = *cmp.Or(s.Description, &vhostSpec.Description)
	if s.Tags != nil {
		vhostSpec.Tags = s.Tags
	}
	if s.DefaultQueueType != undefined {
		vhostSpec.DefaultQueueType = cmp.Or(s.DefaultQueueType, vhostSpec.DefaultQueueType)
	}
	return vhostSpec
}

// A VHost is a virtual host as it is declared. RabbitMQ writes its settings twice.
type VHost struct {
	Name string `json:"name" example:"shop"`
	VHostSettings
	Metadata *VHostSettings `json:"metadata,omitzero"`
	Limits   any            `json:"limits,omitzero" swaggerignore:"true"`
} // @name VHostDefinition

// VHostOf describes a virtual host.
func VHostOf(vhostSpec spec.VHost) VHost {
	settings := VHostSettings{
		Description: &vhostSpec.Description, Tags: append([]string{}, vhostSpec.Tags...), DefaultQueueType: cmp.Or(vhostSpec.DefaultQueueType, "classic"),
	}
	return VHost{Name: vhostSpec.Name, VHostSettings: settings, Metadata: &settings}
}

// UserSettings are a user's credentials and tags. One that is absent keeps its value.
type UserSettings struct {
	Password         *string  `json:"password,omitzero" example:"correct horse"` // going in only
	PasswordHash     *string  `json:"password_hash,omitzero"`                    // empty for no password
	HashingAlgorithm string   `json:"hashing_algorithm,omitempty"`
	Tags             []string `json:"tags" example:"management"`
} // @name UserSettings

// Change returns the change that applies s to the user called name.
func (s UserSettings) Change(name string) access.UserChange {
	c := access.UserChange{Name: name, Password: s.Password, PasswordHash: s.PasswordHash, HashingAlgorithm: s.HashingAlgorithm}
	if s.Tags != nil {
		c.Tags = &s.Tags
	}
	return c
}

// A User is an account.
type User struct {
	Name string `json:"name" example:"app"`
	UserSettings
	Limits any `json:"limits" swaggertype:"object"` // always empty
} // @name User

// UserOf describes a user, password hash included.
func UserOf(u access.User) User {
	return User{u.Name, UserSettings{PasswordHash: &u.PasswordHash, HashingAlgorithm: u.HashingAlgorithm, Tags: u.Tags}, struct{}{}}
}

// Rights are regular expressions for the names that a user may configure, write to and read from.
// All three must be given.
type Rights struct {
	Configure *string `json:"configure" example:"^app\\."`
	Write     *string `json:"write" example:".*"`
	Read      *string `json:"read" example:".*"`
} // @name Rights

// ToPermission returns the permission that gives a user these rights in a virtual host.
func (r Rights) ToPermission(user, vhost string) (access.Permission, error) {
	if r.Configure == nil || r.Write == nil || r.Read == nil {
		return access.Permission{}, fmt.Errorf("%w permission: it needs configure, write and read", access.ErrInvalid)
	}
	p := access.Permission{User: user, VHost: vhost, Configure: *r.Configure, Write: *r.Write, Read: *r.Read}
	return p, p.Check()
}

// A Permission gives a user access to a virtual host.
type Permission struct {
	User  string `json:"user" example:"app"`
	VHost string `json:"vhost" example:"/"`
	Rights
} // @name Permission

// PermissionOf describes a permission.
func PermissionOf(p access.Permission) Permission {
	return Permission{p.User, p.VHost, Rights{&p.Configure, &p.Write, &p.Read}}
}

// FullPermission is what the user who creates a virtual host gets in it.
func FullPermission(user, vhost string) access.Permission {
	return access.Permission{User: user, VHost: vhost, Configure: ".*", Write: ".*", Read: ".*"}
}
