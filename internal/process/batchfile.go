package process

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// literalPercent is a percent sign that cannot open a variable's name: it is followed by an empty slice of %cd%.
const literalPercent = "%%cd:~,%"

// isBatchFile reports whether Windows would hand the file to cmd.exe, as it does with npx.cmd.
func isBatchFile(path string) bool {
	extension := strings.ToLower(filepath.Ext(strings.TrimRight(path, ". ")))
	return extension == ".cmd" || extension == ".bat"
}

// batchCommandLine runs a batch file so that no argument can become a command. cmd.exe does not follow the quoting
// rules of other programs: a backslash escapes no quote, and variables are expanded even inside quotes.
func batchCommandLine(script string, args []string) (string, error) {
	if slices.ContainsFunc(args, func(arg string) bool { return strings.ContainsAny(arg, "\r\n\x00") }) {
		return "", errors.New("a batch file cannot take an argument that holds a line break; pass that value in the environment")
	}
	words := []string{quoteForBatch(script)}
	for _, arg := range args {
		words = append(words, quoteForBatch(arg))
	}
	// No AutoRun commands, extensions on for literalPercent, no !variables!, and only the outer quotes removed.
	return `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}

func quoteForBatch(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@+"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	var quoted strings.Builder
	quoted.WriteByte('"')
	backslashes := 0 // those that come before a quote are doubled, for the program that the batch file starts
	for _, c := range []byte(word) {
		switch c {
		case '"':
			quoted.WriteString(strings.Repeat(`\`, backslashes) + `""`)
		case '%':
			quoted.WriteString(literalPercent)
		default:
			quoted.WriteByte(c)
		}
		if backslashes++; c != '\\' {
			backslashes = 0
		}
	}
	return quoted.String() + strings.Repeat(`\`, backslashes) + `"`
}
