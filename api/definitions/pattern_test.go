package definitions

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTranslateLookaheadExcludesExactlyThePrefixes(t *testing.T) {
	alphabet := rapid.RuneFrom([]rune(`ab.-]\ö`))
	rapid.Check(t, func(t *rapid.T) {
		prefixes := rapid.SliceOfN(rapid.StringOfN(alphabet, 1, 3, -1), 1, 4).Draw(t, "prefixes")
		var quoted []string
		for _, prefix := range prefixes {
			quoted = append(quoted, regexp.QuoteMeta(prefix))
		}
		pattern := regexp.MustCompile(translateLookahead("^(?!" + strings.Join(quoted, "|") + ").*"))
		for _, name := range rapid.SliceOfN(rapid.StringOfN(alphabet, 0, 4, -1), 20, 20).Draw(t, "names") {
			excluded := slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
			if pattern.MatchString(name) == excluded {
				t.Fatalf("%s matches %q: %t, expected %t", pattern, name, excluded, !excluded)
			}
		}
	})
}

func TestTranslateLookaheadLeavesOtherPatternsUnchanged(t *testing.T) {
	for _, pattern := range []string{`^(?!a.b).*`, `^(?!a$).*`, `^(?!^a$)`, `^(?!a)b`, `(?!a).*`, `^(?!a|).*`, `^(?![a|b]).*`, `^(?!a\|b)`, `^(?!a\.*)`} {
		if actual := translateLookahead(pattern); actual != pattern {
			t.Errorf("translateLookahead(%q) = %q, expected it unchanged", pattern, actual)
		}
	}
}
