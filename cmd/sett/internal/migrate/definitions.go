package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A definitionEntry is an element of a section in a definitions file.
type definitionEntry struct {
	Name, VHost, User, Destination string
	Type                           any // a string in the sections where it is used
	raw                            json.RawMessage
}

func (i *definitionEntry) UnmarshalJSON(text []byte) error {
	type fields definitionEntry
	i.raw = slices.Clone(text)
	return json.Unmarshal(text, (*fields)(i))
}

func (i definitionEntry) MarshalJSON() ([]byte, error) { return i.raw, nil }

// ExportDefinitions returns the source's definitions as a file to import, and a description of each omitted
// item.
func (m *Migration) ExportDefinitions(ctx context.Context) (file []byte, skipped []string, err error) {
	var export map[string]json.RawMessage
	if err := m.Source.API.Get(ctx, "/api/definitions", &export); err != nil {
		return nil, nil, fmt.Errorf("cannot export the source's definitions: %w", err)
	}
	sections := map[string][]definitionEntry{}
	for name, value := range export {
		var items []definitionEntry
		if json.Unmarshal(value, &items) == nil { // values other than arrays are the file's metadata
			sections[name] = items
		} else if value[0] == '[' {
			return nil, nil, fmt.Errorf("cannot read the %s of the source's definitions", name)
		}
	}
	drop := func(section string, shouldDrop func(definitionEntry) bool) bool {
		before := len(sections[section])
		sections[section] = slices.DeleteFunc(append([]definitionEntry{}, sections[section]...), shouldDrop)
		return len(sections[section]) < before
	}

	for _, section := range []string{"queues", "exchanges", "bindings", "policies", "parameters"} { // left by a killed run
		drop(section, func(i definitionEntry) bool { return strings.HasPrefix(cmp.Or(i.Name, i.Destination), temporaryPrefix) })
	}
	if m.VHost != "" {
		for section := range sections {
			drop(section, func(i definitionEntry) bool { return i.VHost != "" && i.VHost != m.VHost })
		}
		drop("vhosts", func(v definitionEntry) bool { return v.Name != m.VHost })
		hasPermission := map[string]bool{}
		for _, p := range sections["permissions"] {
			hasPermission[p.User] = true
		}
		drop("users", func(u definitionEntry) bool { return !hasPermission[u.Name] })
	}
	// Importing the migrating user would change the password and permissions that this command depends on.
	if drop("users", func(u definitionEntry) bool { return u.Name == m.targetUser.Name }) {
		drop("permissions", func(p definitionEntry) bool { return p.User == m.targetUser.Name })
		skipped = append(skipped, fmt.Sprintf("user '%s': the account that migrates keeps its password, tags and permissions", m.targetUser.Name))
	}
	for _, x := range sections["exchanges"] {
		if x.Type == "x-delayed-message" {
			skipped = append(skipped, fmt.Sprintf("messages held by exchange '%s' in vhost '%s': they can be moved once they are due", x.Name, x.VHost))
		}
	}
	merged := map[string]any{}
	for name, value := range export { // the product and its version decide how policies are read
		merged[name] = value
	}
	for name, items := range sections {
		merged[name] = items
	}
	file, err = json.Marshal(merged)
	return file, skipped, err
}
