package cli

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A table aligns columns of other people's text. (text/tabwriter would count a colour's bytes as width.)
type table struct {
	app  *app
	rows [][]cell
}

type cell struct {
	text  string
	style style
}

func (a *app) table(headers ...string) *table {
	t := &table{app: a}
	t.row(headers...)
	for column := range headers {
		t.paint(column, faint)
	}
	return t
}

// row adds a row, with a cell for each header.
func (t *table) row(texts ...string) *table {
	cells := make([]cell, len(texts))
	for i, text := range texts {
		cells[i].text = oneLine(text)
	}
	t.rows = append(t.rows, cells)
	return t
}

// paint styles one cell of the last row.
func (t *table) paint(column int, s style) {
	t.rows[len(t.rows)-1][column].style = s
}

// print leaves out each column that has nothing under its header.
func (t *table) print() {
	widths := make([]int, len(t.rows[0]))
	for _, row := range t.rows[1:] {
		for i, c := range row {
			if c.text != "" {
				widths[i] = max(widths[i], utf8.RuneCountInString(c.text), len(t.rows[0][i].text))
			}
		}
	}
	for _, row := range t.rows {
		var line strings.Builder
		for i, c := range row {
			if widths[i] > 0 {
				line.WriteString(t.app.paint(c.style, c.text))
				line.WriteString(strings.Repeat(" ", widths[i]-utf8.RuneCountInString(c.text)+2))
			}
		}
		fmt.Fprintln(t.app.stdout, strings.TrimRight(line.String(), " "))
	}
}

var breaks = strings.NewReplacer("\n", " ", "\t", " ")

// oneLine is [wire.Printable] for text that must not pass for lines of its own.
func oneLine(text string) string {
	return wire.Printable(breaks.Replace(text))
}
