package spec

import (
	"cmp"

	"github.com/settmq/sett/core/errcode"
)

// A VHost is the declaration of a virtual host. Its JSON form is also its stored record.
type VHost struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`

	// DefaultQueueType applies to a durable, shared queue that is declared without x-queue-type.
	DefaultQueueType string `json:"default_queue_type,omitempty"`
}

// Check validates the declaration.
func (s VHost) Check() error {
	if s.Name == "" {
		return errcode.Errorf(errcode.Invalid, "a virtual host needs a name")
	}
	if err := checkQueueType(cmp.Or(s.DefaultQueueType, "classic")); err != nil {
		return errcode.Errorf(errcode.Invalid, "invalid default queue type for vhost '%s': %v", s.Name, err)
	}
	return CheckName("vhost", s.Name)
}
