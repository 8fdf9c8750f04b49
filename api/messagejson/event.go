package messagejson

import (
	"strconv"

	"github.com/settmq/sett/core"
)

// WriteEvent writes l as a server-sent event, whose data must be on one line.
func (w *Writer) WriteEvent(l *core.LeasedMessage) {
	w.Buffer = append(w.Buffer, "data: "...)
	start := len(w.Buffer)
	w.WriteLeased(l)
	line := removeByte(removeByte(w.Buffer[start:], '\r'), '\n')
	w.Buffer = append(w.Buffer[:start+len(line)], "\n\n"...)
}

// WriteWatchedEvent writes a message, preceded by a gap event if the watcher has missed any before it.
func (w *Writer) WriteWatchedEvent(m *core.WatchedMessage) {
	if m.Missed > 0 {
		w.Buffer = append(w.Buffer, "event: gap\ndata: {\"missed\":"...)
		w.Buffer = strconv.AppendInt(w.Buffer, m.Missed, 10)
		w.Buffer = append(w.Buffer, "}\n\n"...)
	}
	w.WriteEvent(&m.LeasedMessage)
}
