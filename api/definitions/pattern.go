package definitions

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// negativeLookahead matches the PCRE idiom for "every name without one of these prefixes".
	negativeLookahead = regexp.MustCompile(`^\^\(\?!([^()]+)\)(?:\.\*\$?)?$`)

	// ambiguousSyntax matches an unescaped \v or {,n}, which PCRE and RE2 both accept with different meanings.
	ambiguousSyntax = regexp.MustCompile(`^(?:[^\\]|\\.)*?(\\v|\{,\d+\})`)

	wordClass = regexp.MustCompile(`\\[wWbB]`)
)

// translateLookahead returns the RE2 equivalent of a pattern such as ^(?!amq\.|tmp).* and returns
// every other pattern unchanged.
func translateLookahead(pattern string) string {
	match := negativeLookahead.FindStringSubmatch(pattern)
	if match == nil {
		return pattern
	}
	var prefixes []string
	for alternative := range strings.SplitSeq(match[1], "|") {
		compiled, err := regexp.Compile(strings.TrimSuffix(alternative, ".*"))
		if err != nil {
			return pattern
		}
		prefix, isLiteral := compiled.LiteralPrefix()
		isAnchored := strings.ContainsAny(alternative, "^$") || strings.Contains(alternative, `\z`)
		if !isLiteral || isAnchored || prefix == "" {
			return pattern
		}
		prefixes = append(prefixes, prefix)
	}
	return "^" + excludePrefixes(prefixes)
}

// excludePrefixes returns an expression that matches text which starts with none of the non-empty prefixes.
func excludePrefixes(prefixes []string) string {
	suffixes := map[rune][]string{}
	for _, prefix := range prefixes {
		first, width := utf8.DecodeRuneInString(prefix)
		suffixes[first] = append(suffixes[first], prefix[width:])
	}
	var class, branches strings.Builder
	for _, first := range slices.Sorted(maps.Keys(suffixes)) {
		literal := strings.ReplaceAll(regexp.QuoteMeta(string(first)), "-", `\-`)
		class.WriteString(literal)
		if !slices.Contains(suffixes[first], "") {
			branches.WriteString("|" + literal + excludePrefixes(suffixes[first]))
		}
	}
	return "($|[^" + class.String() + "]" + branches.String() + ")"
}

// checkPCREEquivalence reports an error if RabbitMQ would not match the same names as pattern does.
// RabbitMQ matches the bytes of a name as Latin-1, where Go matches its UTF-8 characters.
func checkPCREEquivalence(pattern *regexp.Regexp, names []string) error {
	if match := ambiguousSyntax.FindStringSubmatch(pattern.String()); match != nil {
		return fmt.Errorf("%s in its pattern has a different meaning in RE2", match[1])
	}
	hasWordClass := wordClass.MatchString(pattern.String())
	toLatin1 := func(text string) string {
		characters := make([]rune, len(text))
		for i := range len(text) {
			characters[i] = rune(text[i])
			if hasWordClass && text[i] >= utf8.RuneSelf && unicode.IsLetter(characters[i]) {
				characters[i] = '_' // Go's \w is ASCII only
			}
		}
		return string(characters)
	}
	bytewise, err := regexp.Compile(toLatin1(pattern.String()))
	if err != nil {
		return fmt.Errorf("its pattern is invalid when it is read as bytes: %w", err)
	}
	for _, name := range names {
		encoded := toLatin1(name)
		// PCRE's $ also matches before a final newline.
		matched := bytewise.MatchString(encoded) || bytewise.MatchString(strings.TrimSuffix(encoded, "\n"))
		if matched != pattern.MatchString(name) {
			return fmt.Errorf("its pattern gives a different result for '%s' in RabbitMQ, which matches bytes, "+
				"than in Sett, which matches characters", name)
		}
	}
	return nil
}
