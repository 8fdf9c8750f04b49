// Package access keeps the broker's users, tags, permissions and bearer tokens, for every protocol.
//
// A [Directory] turns credentials into an [Identity], which a connection or request keeps and asks
// before each operation. An identity reads its user's current state without a lock, so a change
// takes effect at once on everything that is open.
//
// Lock order: the Directory's lock, then whatever the [Saver] takes. No slow hash of a login or of a
// new password runs under that lock, except in [Directory.Bootstrap]. The package starts no goroutines.
package access
