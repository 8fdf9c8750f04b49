// Package fault tests the durability guarantees of the built binary: it kills the broker, cuts its
// power, fills and corrupts its disk, and overloads it. See CONTRIBUTING.md.
package fault
