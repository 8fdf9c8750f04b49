package definitions

import (
	"crypto/md5" //nolint:gosec // only for the length of a digest
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/settmq/sett/core/access"
)

func (p *Plan) checkUser(u User) {
	item := fmt.Sprintf("user '%s'", u.Name)
	if _, exists := p.broker.Users().User(u.Name); u.Name == access.Guest && !exists {
		p.addSkipped(item, "an import never creates guest")
		return
	}
	p.checkLimits(item, u.Limits)
	change := u.Change(u.Name)
	if change.HashingAlgorithm == "" && isMD5Hash(change.PasswordHash) {
		change.HashingAlgorithm = "rabbit_password_hashing_md5"
	}
	if err := change.Check(); err != nil {
		p.addProblem(item, err)
		return
	}
	p.users[u.Name] = change
}

// isMD5Hash recognizes by its length a hash from before RabbitMQ 3.6, whose exports name no algorithm.
func isMD5Hash(encoded *string) bool {
	const saltLength = 4
	if encoded == nil {
		return false
	}
	hash, err := base64.StdEncoding.DecodeString(*encoded)
	return err == nil && len(hash) == saltLength+md5.Size
}

// orderUsers orders the changes to users so that there is an administrator at every step. If they
// would remove the last one, it leaves out the changes to the current administrators.
func (p *Plan) orderUsers() {
	directory := p.broker.Users()
	ordered, err := directory.OrderUserChanges(slices.Collect(maps.Values(p.users)))
	if err != nil {
		p.addProblem("the changes to administrators", err)
		ordered = slices.DeleteFunc(ordered, func(change access.UserChange) bool {
			current, _ := directory.User(change.Name)
			return slices.Contains(current.Tags, access.Administrator)
		})
	}
	p.userChanges = ordered
}

func (p *Plan) checkPermission(entry Permission) {
	item := describe("permission of user", entry.User, entry.VHost)
	for _, pattern := range []**string{&entry.Configure, &entry.Write, &entry.Read} {
		if *pattern == nil {
			continue
		}
		if translated := translateLookahead(**pattern); translated != **pattern {
			p.addTranslation(item, fmt.Sprintf("RE2 has no lookahead, so %s becomes the equivalent %s", **pattern, translated))
			*pattern = &translated
		}
	}
	_, exists := p.broker.Users().User(entry.User)
	_, imported := p.users[entry.User]
	switch permission, err := entry.ToPermission(entry.User, entry.VHost); {
	case !exists && entry.User == access.Guest:
		p.addSkipped(item, "there is no guest")
	case !exists && !imported:
		p.addProblem(item, "the user "+notFoundSuffix)
	case p.findVHostPlan(entry.VHost) == nil:
		p.addProblem(item, "the virtual host "+notFoundSuffix)
	case err != nil:
		p.addProblem(item, err)
	default:
		p.permissions = append(p.permissions, permission)
	}
}

func (p *Plan) checkTopicPermission(t TopicPermission) {
	item := describe("topic permission on exchange", t.Exchange, t.VHost)
	if t.Write == ".*" && t.Read == ".*" {
		p.addSkipped(item, fmt.Sprintf("it allows user '%s' every routing key, as Sett does", t.User))
		return
	}
	p.addProblem(item, fmt.Sprintf("topic permissions are not supported, so user '%s' would not be limited by routing key", t.User))
}
