package process

import "testing"

func TestBatchArgumentsStayArguments(t *testing.T) {
	for arg, want := range map[string]string{
		"@scope/server": `@scope/server`,
		"":              `""`,
		"a b":           `"a b"`,
		"a&calc":        `"a&calc"`,
		`a"&calc`:       `"a""&calc"`,
		`a\"b`:          `"a\\""b"`,
		`C:\notes\`:     `"C:\notes\\"`,
		"%PATH%":        `"%%cd:~,%PATH%%cd:~,%"`,
	} {
		got, err := batchCommandLine(`C:\Program Files\npx.cmd`, []string{arg})
		if want = `cmd.exe /d /e:on /v:off /s /c ""C:\Program Files\npx.cmd" ` + want + `"`; got != want || err != nil {
			t.Errorf("%s became %s (%v), want %s", arg, got, err, want)
		}
	}
	if _, err := batchCommandLine("npx.cmd", []string{"a\ncalc"}); err == nil {
		t.Error("a line break was accepted")
	}
}

func TestBatchFilesAreRecognisedAsWindowsDoes(t *testing.T) {
	for path, want := range map[string]bool{"npx.cmd": true, "RUN.BAT": true, "run.bat. .": true, "node.exe": false, "cmd": false} {
		if isBatchFile(path) != want {
			t.Errorf("isBatchFile(%q) is not %t", path, want)
		}
	}
}
