package terminal

import (
	"bufio"
	"io"
	"strings"
	"text/tabwriter"
)

// WriteTable writes rows to w in aligned columns, with each cell escaped.
func WriteTable(w io.Writer, rows [][]string) error {
	buffered := bufio.NewWriter(w)
	table := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Escape(cell)
		}
		if _, err := io.WriteString(table, strings.Join(cells, "\t")+"\n"); err != nil {
			return err
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return buffered.Flush()
}
