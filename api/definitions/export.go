package definitions

import (
	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/spec"
)

// Export returns the definitions of a whole broker, password hashes included.
func Export(b *core.Broker, version string) *File {
	f := newFile("cluster", version)
	f.Permissions, f.TopicPermissions, f.GlobalParameters, f.VHosts = []Permission{}, []TopicPermission{}, []Parameter{}, []VHost{}
	for _, u := range b.Users().Users() {
		f.Users = append(f.Users, UserOf(u))
	}
	for _, p := range b.Users().Permissions() {
		f.Permissions = append(f.Permissions, PermissionOf(p))
	}
	for _, v := range b.VHosts() {
		f.VHosts = append(f.VHosts, VHostOf(v.Spec()))
		f.addVHost(v, v.Name())
	}
	return f
}

// ExportVHost returns the definitions of one virtual host, which can be imported into any other.
func ExportVHost(v *core.VHost, version string) *File {
	f := newFile("single_virtual_host", version)
	f.OriginalVHost, f.Metadata = v.Name(), VHostOf(v.Spec()).Metadata
	f.addVHost(v, "")
	return f
}

func newFile(format, version string) *File {
	return &File{
		RabbitVersion: RabbitMQVersion, RabbitMQVersion: RabbitMQVersion,
		ProductName: ProductName, ProductVersion: version, Format: format,
		Parameters: []Parameter{}, Policies: []Policy{}, Queues: []Queue{}, Exchanges: []Exchange{}, Bindings: []Binding{},
	}
}

// addVHost adds the policies and topology of v, except what a client cannot declare: built-in exchanges, and
// server-named and exclusive queues.
func (f *File) addVHost(v *core.VHost, vhost string) {
	for _, p := range v.Policies() {
		f.Policies = append(f.Policies, PolicyOf(vhost, p))
	}
	exported := map[string]bool{}
	for _, q := range v.Queues() {
		if !q.Exclusive && !spec.IsReservedName(q.Name) {
			f.Queues, exported[q.Name] = append(f.Queues, QueueOf(vhost, q.Queue)), true
		}
	}
	for _, x := range v.Exchanges() {
		if x.Name != "" && !spec.IsReservedName(x.Name) {
			f.Exchanges = append(f.Exchanges, ExchangeOf(vhost, x.Exchange))
		}
	}
	for _, b := range v.Bindings() {
		if b.Source != "" && (b.ToExchange || exported[b.Destination]) {
			f.Bindings = append(f.Bindings, BindingOf(vhost, b))
		}
	}
}
