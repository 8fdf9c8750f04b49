package field

import (
	"maps"
	"slices"
	"unicode/utf8"
)

// SurvivesJSON reports whether unmarshalling t's JSON form gives the same names and types. JSON has
// only 64-bit numbers, and only names that are UTF-8.
func (t Table) SurvivesJSON() bool {
	for name, v := range t {
		if !utf8.ValidString(name) || !survivesJSON(v) {
			return false
		}
	}
	return true
}

func survivesJSON(v any) bool {
	switch v := v.(type) {
	case int8, uint8, int16, uint16, int32, uint32, float32:
		return false
	case Table:
		return v.SurvivesJSON()
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !survivesJSON(item) })
	}
	return true
}

// RestoreFrom returns a copy of t, which came from the JSON form of original and may have been edited
// since. Each entry that is unedited has its name and type from original.
func (t Table) RestoreFrom(original Table) (Table, error) {
	text, err := original.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var unedited Table
	if err := unedited.UnmarshalJSON(text); err != nil {
		return nil, err
	}

	restored := maps.Clone(t)
	var names []string
	for name := range original {
		jsonName := escapeStrayBytes(name)
		if v, present := t[jsonName]; present && Equal(v, unedited[jsonName]) {
			delete(restored, jsonName)
			names = append(names, name)
		}
	}
	// Two names can have one JSON spelling, so nothing is added until all are deleted.
	for _, name := range names {
		restored[name] = original[name]
	}
	return restored, nil
}
