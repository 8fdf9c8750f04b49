package migrate

import (
	"crypto/sha256"
	"fmt"
)

// temporaryPrefix is the name prefix of every temporary object that a run creates at the source or the target.
const temporaryPrefix = "sett.migrate."

// temporaryNames name the objects that a run may create at the source for one queue. They are deterministic, so
// that a run finds those of a killed run.
type temporaryNames struct {
	guard       string // the policies that replace the queue's own
	lock        string // an exclusive queue
	holding     string // a queue, with an exchange and policies of the same name
	deathFilter string // an exchange that copies dead letters to the holding queue
	blocker     string // an exchange whose arguments describe the message that could not be moved
}

func deriveNames(queue string) temporaryNames {
	sum := sha256.Sum256([]byte(queue))
	base := fmt.Sprintf("%s%x", temporaryPrefix, sum[:8])
	return temporaryNames{
		guard: base, lock: base + ".lock", holding: base + ".held", deathFilter: base + ".filter", blocker: base + ".blocked",
	}
}
