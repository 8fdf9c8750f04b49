package api

import "testing"

func TestLastAdministratorCannotBeRemoved(t *testing.T) {
	f := start(t)
	root := f.addUser(newFullPermission("root"), "administrator")
	root.do("DELETE /api/users/guest", "").assertStatus(204)
	for _, call := range [][2]string{
		{"DELETE /api/users/root", ""},
		{"PUT /api/users/root", `{"tags": "management"}`},
		{"PUT /api/users/root", `{"password_hash": ""}`},
		{"POST /api/definitions", `{"users": [{"name": "root", "tags": []}]}`},
		{"POST /api/definitions", `{"users": [{"name": "root", "password_hash": "", "tags": ["administrator"]}]}`},
	} {
		root.do(call[0], call[1]).assertStatus(400, "administrator")
		root.do("GET /api/users", "").assertStatus(200)
	}
}
