package main

import (
	"fmt"
	"strings"
)

var (
	working = []string{"echo", "work", "whoami"}
	verbs   = strings.Fields("create delete list update search move export")
	nouns   = strings.Fields("issue file invoice branch message calendar customer report ticket page table")
)

// listTools writes the list anew for each request, as real servers do. All but
// the first three tools are there to be listed and searched.
func listTools(count int) (list []byte) {
	const format = `{"name":"%s","description":"Use this to %s a %s.","inputSchema":{"type":"object"}},`
	for i := range count {
		verb, noun := verbs[i%len(verbs)], nouns[i%len(nouns)]
		name := fmt.Sprintf("%s_%s_%d", verb, noun, i)
		if i < len(working) {
			name = working[i]
		}
		list = fmt.Appendf(list, format, name, verb, noun)
	}
	return list[:len(list)-1]
}
