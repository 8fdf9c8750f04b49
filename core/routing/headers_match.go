package routing

// A headersMatch is the scratch space of one Route.
type headersMatch[D comparable] struct {
	seen   map[*column[D]]*condition[D] // the message's headers, each with the condition its value equals, if any
	met    []*condition[D]
	chosen map[*rule[D]]struct{}
}

func newHeadersMatch[D comparable]() *headersMatch[D] {
	return &headersMatch[D]{seen: map[*column[D]]*condition[D]{}, chosen: map[*rule[D]]struct{}{}}
}

func (r *headers[D]) Route(dests []D, q Query) []D {
	dests = r.always.appendTo(dests)
	if q.Properties == nil || len(q.Properties.Headers) == 0 {
		return dests
	}
	m := r.matches.Get().(*headersMatch[D])
	for name, value := range q.Properties.Headers.All() {
		if col := r.columns.entries[string(name)]; col != nil {
			class, number, text := r.reduce(value)
			m.recordHeader(col, col.conditions.entries[matchValue{class, number, string(text)}])
		}
	}
	for _, c := range m.met {
		for _, candidate := range c.filed.items {
			if m.evaluateRule(candidate) {
				dests = append(dests, candidate.dest)
			}
		}
	}
	m.reset()
	r.matches.Put(m)
	return dests
}

// recordHeader records a header of the message, unless an earlier one had its name.
func (m *headersMatch[D]) recordHeader(col *column[D], equal *condition[D]) {
	if _, repeated := m.seen[col]; repeated {
		return
	}
	m.seen[col] = equal
	if equal != nil {
		m.met = append(m.met, equal)
	}
	if col.presence != nil && col.presence != equal {
		m.met = append(m.met, col.presence)
	}
}

// evaluateRule decides on a rule that is filed under a condition the message meets.
func (m *headersMatch[D]) evaluateRule(candidate *rule[D]) bool {
	if len(candidate.conditions) == 1 {
		return true
	}
	if !candidate.needsAll {
		before := len(m.chosen)
		m.chosen[candidate] = struct{}{}
		return len(m.chosen) > before
	}
	for _, c := range candidate.conditions {
		if equal, present := m.seen[c.column]; !present || (c != equal && c != c.column.presence) {
			return false
		}
	}
	return true
}

func (m *headersMatch[D]) reset() {
	clear(m.seen)
	clear(m.chosen)
	clear(m.met)
	m.met = m.met[:0]
}
