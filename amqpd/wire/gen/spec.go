package main

import (
	"fmt"
	"strings"
)

// spec is what the generator needs of the specification's XML.
type spec struct {
	Domains []struct {
		Name string `xml:"name,attr"`
		Type string `xml:"type,attr"`
	} `xml:"domain"`
	Classes []struct {
		Name    string `xml:"name,attr"`
		Index   int    `xml:"index,attr"`
		Methods []struct {
			Name   string  `xml:"name,attr"`
			Index  int     `xml:"index,attr"`
			Fields []field `xml:"field"`
		} `xml:"method"`
	} `xml:"class"`
}

type method struct {
	Name, GoName string
	Class, Index int
	Fields       []field
}

type field struct {
	Name     string `xml:"name,attr"`
	Domain   string `xml:"domain,attr"`
	Type     string `xml:"type,attr"`
	Reserved bool   `xml:"reserved,attr"`
}

// methods lists every method, with the domains of its fields resolved to types.
func (s *spec) methods() []method {
	types := map[string]string{}
	for _, d := range s.Domains {
		types[d.Name] = d.Type
	}
	var methods []method
	for _, c := range s.Classes {
		for _, m := range c.Methods {
			for i, f := range m.Fields {
				if f.Type == "" {
					m.Fields[i].Type = types[f.Domain]
				}
			}
			methods = append(methods, method{c.Name + "." + m.Name, goName(c.Name + "-" + m.Name), c.Index, m.Index, m.Fields})
		}
	}
	return methods
}

func goName(name string) string {
	words := strings.Split(name, "-")
	for i, word := range words {
		switch word {
		case "id":
			words[i] = "ID"
		case "nowait":
			words[i] = "NoWait"
		default:
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

func (f field) GoName() string { return goName(f.Name) }

func (f field) GoType() (string, error) {
	switch f.Type {
	case "bit":
		return "bool", nil
	case "octet":
		return "uint8", nil
	case "short":
		return "uint16", nil
	case "long":
		return "uint32", nil
	case "longlong":
		return "uint64", nil
	case "shortstr", "longstr":
		return "string", nil
	case "table":
		return "field.Table", nil
	}
	return "", fmt.Errorf("field %s has the unknown type %q", f.Name, f.Type)
}

// Value is the expression that gives the field's value when it is written.
func (f field) Value() string {
	switch {
	case !f.Reserved:
		return "m." + f.GoName()
	case f.Type == "bit":
		return "false"
	case strings.HasSuffix(f.Type, "str"):
		return `""`
	}
	return "0"
}

// Groups returns the fields as they lie on the wire: each alone, but adjacent bits in one octet.
func (m method) Groups() [][]field {
	var groups [][]field
	for i, f := range m.Fields {
		if last := len(groups) - 1; i > 0 && f.Type == "bit" && m.Fields[i-1].Type == "bit" && len(groups[last]) < 8 {
			groups[last] = append(groups[last], f)
		} else {
			groups = append(groups, []field{f})
		}
	}
	return groups
}
