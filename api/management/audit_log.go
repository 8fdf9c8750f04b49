package management

import (
	"github.com/settmq/sett/api/internal/httpx"
	"github.com/settmq/sett/core/access"
)

// logChange logs an administrative change with the user and the remote address that made it.
func logChange(req *httpx.Request, event string, details ...any) {
	req.Log.Info(event, append([]any{"by", req.Identity.Name(), "remote", req.HTTP.RemoteAddr}, details...)...)
}

func logUserChange(req *httpx.Request, change access.UserChange) {
	user, _ := req.Broker.Users().User(change.Name)
	logChange(req, "a user was set", "user", change.Name, "tags", user.Tags, "password_set", change.Password != nil || change.PasswordHash != nil)
}

func logPermissionChange(req *httpx.Request, p access.Permission) {
	logChange(req, "permissions were set", "user", p.User, "vhost", p.VHost, "configure", p.Configure, "write", p.Write, "read", p.Read)
}
