package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A pid tells what /proc knows of a process. Where there is no /proc, its figures are NaN.
type pid int

func (p pid) signal(signal os.Signal) error {
	found, err := os.FindProcess(int(p))
	if err != nil {
		return err
	}
	defer found.Release() //nolint:errcheck // it cannot fail
	return found.Signal(signal)
}

func (p pid) read(file string) []byte {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p, file))
	return content
}

// stat returns the field with that number in proc_pid_stat(5), from the third on.
func (p pid) stat(field int) float64 {
	line := p.read("stat")
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if field-3 >= len(fields) {
		return math.NaN()
	}
	return numberAfter([]byte(fields[field-3]), "")
}

// family is the process and its descendants.
func (p pid) family() []pid {
	const parentField = 4
	children := map[float64][]pid{}
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		id, _ := strconv.Atoi(filepath.Base(path))
		parent := pid(id).stat(parentField)
		children[parent] = append(children[parent], pid(id))
	}
	family := []pid{p}
	for i := 0; i < len(family); i++ {
		family = append(family, children[float64(family[i])]...)
	}
	return family
}

// runs reports whether the process is that program.
func (p pid) runs(program string) bool { return bytes.HasPrefix(p.read("cmdline"), []byte(program)) }

func (p pid) cpuSeconds() float64 {
	const userField, systemField, ticksPerSecond = 14, 15, 100
	return (p.stat(userField) + p.stat(systemField)) / ticksPerSecond
}

func (p pid) memory(field string) float64 {
	return numberAfter(p.read("smaps_rollup"), "\n"+field+":") * kib
}

func (p pid) residentBytes() float64 { return p.memory("Rss") }

// privateBytes is what no other process shares.
func (p pid) privateBytes() float64 { return p.memory("Private_Clean") + p.memory("Private_Dirty") }

// proportionalBytes splits each shared page between its users, so that it can be summed over processes.
func (p pid) proportionalBytes() float64 { return p.memory("Pss") }

func sum[T any](items []T, of func(T) float64) (total float64) {
	for _, item := range items {
		total += of(item)
	}
	return total
}

func numberAfter(text []byte, label string) float64 {
	var number float64
	_, rest, _ := bytes.Cut(text, []byte(label))
	if _, err := fmt.Fscan(bytes.NewReader(rest), &number); err != nil {
		return math.NaN()
	}
	return number
}
