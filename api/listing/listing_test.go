package listing

import (
	"encoding/json/v2"
	"net/url"
	"strings"
	"testing"
)

type named struct {
	Name string `json:"name"`
}

type item struct {
	named
	Size  int            `json:"size"`
	Owner *named         `json:"owner,omitzero"`
	Extra map[string]any `json:"extra,omitzero"`
	Parts []named        `json:"parts,omitzero"`
}

func runQuery(query string) (string, error) {
	items := []item{
		{named: named{"a.b"}, Size: 10, Owner: &named{"z"}, Extra: map[string]any{"x": 1, "y": 2}},
		{named: named{"Axb"}, Size: 9, Parts: []named{{"p"}}},
		{named: named{"c"}, Size: 9, Owner: &named{"y"}},
	}
	values, err := url.ParseQuery(query)
	if err != nil {
		return "", err
	}
	q, err := Parse(values)
	if err != nil {
		return "", err
	}
	selected, err := Select(q, items, func(i item) string { return i.Name }, func(i item) item { return i })
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(selected, json.Deterministic(true))
	return strings.ReplaceAll(string(text), `"`, ""), err
}

func TestSelectAppliesListOptions(t *testing.T) {
	for query, expected := range map[string]string{
		"name=c":                                   "[{name:c,size:9,owner:{name:y}}]",
		"columns=name&name=a.b":                    "[{name:a.b}]",
		"columns=name&name=a.b&use_regex=true":     "[{name:a.b},{name:Axb}]",
		"columns=name&sort=size":                   "[{name:Axb},{name:c},{name:a.b}]",
		"columns=name&sort=owner.name":             "[{name:Axb},{name:c},{name:a.b}]",
		"columns=name&sort=none&sort_reverse=true": "[{name:c},{name:Axb},{name:a.b}]",
		"columns=extra.y,parts.name,none.x":        "[{extra:{y:2}},{parts:[{name:p}]},{}]",
		"columns=extra.y,extra,extra.x&name=.":     "[{extra:{x:1,y:2}}]",
		"columns=name&page=2&page_size=2":          "{items:[{name:c}],page:2,page_size:2,page_count:2,item_count:1,filtered_count:3,total_count:3}",
		"page=1&name=none":                         "{items:[],page:1,page_size:100,page_count:0,item_count:0,filtered_count:0,total_count:3}",
	} {
		if actual, err := runQuery(query); actual != expected || err != nil {
			t.Errorf("%s: got %s and %v, expected %s", query, actual, err, expected)
		}
	}
}

func TestParseReportsInvalidParameter(t *testing.T) {
	for query, cause := range map[string]string{
		"page=0": "page must", "page=9223372036854775807": "out of range", "page_size=501": "page_size",
		"name=(&use_regex=true": "regular expression", "columns=" + strings.Repeat("a,", maxColumns+1): "limit",
	} {
		if _, err := runQuery(query); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40s: got %v, expected %s", query, err, cause)
		}
	}
}

func FuzzQuery(f *testing.F) {
	f.Add("columns=extra.x.y,parts.name.x,size.x,owner.name&sort=extra.x&page=1")
	f.Fuzz(func(t *testing.T, query string) {
		if actual, err := runQuery(query); err == nil && actual == "" {
			t.Error("there is neither an answer nor an error")
		}
	})
}
