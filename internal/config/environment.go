package config

import (
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// An environment holds NAME=VALUE by name, in capitals where case does not count.
type environment map[string]string

func envKey(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

func parseEnvironment(pairs []string) environment {
	env := environment{}
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			env.set(name, value)
		}
	}
	return env
}

func (env environment) set(name, value string) { env[envKey(name)] = name + "=" + value }

func (env environment) lookup(name string) (string, bool) {
	_, value, ok := strings.Cut(env[envKey(name)], "=")
	return value, ok
}

// list is sorted, so that equal environments make equal recipes.
func (env environment) list() []string { return slices.Sorted(maps.Values(env)) }

// A policy says whether a server inherits a variable from its caller.
type policy func(name, value string) bool

func (env environment) filter(inherits policy) environment {
	kept := environment{}
	for key, pair := range env {
		if name, value, _ := strings.Cut(pair, "="); inherits(name, value) {
			kept[key] = pair
		}
	}
	return kept
}

// matchesName ignores case, as Windows and the proxy variables do. The globs are in capitals.
func matchesName(globs []string, name string) bool { return wire.Match(globs, strings.ToUpper(name)) }

// baseVariables are what any program needs in order to run.
var baseVariables = strings.Fields(`
	PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE LC_* TMPDIR TEMP TMP
	XDG_CONFIG_HOME XDG_CACHE_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
	SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT USERNAME USERPROFILE HOMEDRIVE HOMEPATH
	APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES* PROCESSOR_ARCHITECTURE`)

func baseOnly(name, _ string) bool { return matchesName(baseVariables, name) }

func allButOurs(name, _ string) bool { return !matchesName([]string{"HOLDFAST_*"}, name) }

// windowVariables only identify a terminal, window, process or conversation.
// They are named one by one wherever a prefix also covers a credential.
var windowVariables = slices.Concat(
	// Shells and processes
	strings.Fields(`_ SHLVL PWD OLDPWD PPID COLUMNS LINES PS1 PROMPT PROMPT_COMMAND TTY GPG_TTY SSH_TTY
		SSH_CLIENT SSH_CONNECTION SYSTEMD_EXEC_PID MANAGERPID MANAGERPIDFDID INVOCATION_ID JOURNAL_STREAM
		MEMORY_PRESSURE_WATCH MEMORY_PRESSURE_WRITE XPC_SERVICE_NAME XPC_FLAGS __CFBUNDLEIDENTIFIER
		LAUNCHINSTANCEID SECURITYSESSIONID COMMAND_MODE STARSHIP_SESSION_KEY STARSHIP_SHELL ATUIN_SESSION
		ATUIN_HISTORY_ID MCFLY_HISTORY P9K_* _P9K_* POSH_PID DIRENV_DIFF DIRENV_WATCHES __MISE_*`),
	// Terminals and multiplexers
	strings.Fields(`TERM COLORTERM COLORFGBG TERM_PROGRAM TERM_PROGRAM_VERSION TERM_FEATURES TERMINFO TERMINFO_DIRS
		TERMCAP TERMINAL_EMULATOR LC_TERMINAL LC_TERMINAL_VERSION TMUX TMUX_PANE STY WINDOW ZELLIJ ZELLIJ_*
		ITERM_* KITTY_* WEZTERM_* ALACRITTY_* GHOSTTY_* KONSOLE_* GNOME_TERMINAL_* VTE_VERSION TILIX_ID
		TERMINATOR_* XTERM_* WARP_IS_LOCAL_SHELL_SESSION WARP_HONOR_PS1 WARP_TERMINAL_SESSION_UUID
		WT_SESSION WT_PROFILE_ID CONEMU* SESSIONNAME WSL_INTEROP`),
	// Desktops
	strings.Fields(`WINDOWID WINDOWPATH DESKTOP_STARTUP_ID XDG_ACTIVATION_TOKEN XDG_VTNR GIO_LAUNCHED_DESKTOP_FILE*
		BAMF_DESKTOP_FILE_HINT CHROME_DESKTOP CHROME_CRASHPAD_PIPE_NAME ORIGINAL_XDG_CURRENT_DESKTOP`),
	// Editors
	strings.Fields(`VSCODE_* CURSOR_TRACE_ID CURSOR_AGENT CURSOR_CLI ZED_TERM ZED_ENVIRONMENT NVIM NVIM_LISTEN_ADDRESS
		INSIDE_EMACS IDEA_INITIAL_DIRECTORY __INTELLIJ_COMMAND_HISTFILE__ INTELLIJ_TERMINAL_*`),
	// Agents
	strings.Fields(`*_SESSION_ID *_THREAD_ID *_CONVERSATION_ID AGENT AI_AGENT CLAUDECODE CLAUDE_PID CLAUDE_CODE_ENTRYPOINT
		CLAUDE_CODE_SSE_PORT CLAUDE_CODE_EXECPATH CLAUDE_ENV_FILE ENABLE_IDE_INTEGRATION CODEX_MANAGED_BY_*
		GEMINI_CLI GEMINI_CLI_NO_RELAUNCH GEMINI_CLI_IDE_* QWEN_CODE QWEN_CODE_IDE_* OPENCODE OPENCODE_PID OPENCODE_RUN_ID`),
)

// WindowVariables returns the variables that e gives its server on purpose, but that
// a shim would take for its window's, such as a credential called BOT_SESSION_ID.
func (e Entry) WindowVariables() []string {
	names := slices.DeleteFunc(slices.AppendSeq(slices.Clone(e.inherit), maps.Keys(e.Env)), func(name string) bool {
		return !matchesName(windowVariables, name)
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// notOfTheWindow is the shim's policy.
func (c *Config) notOfTheWindow(name, value string) bool {
	// VS Code's askpass talks to one window, through variables that are dropped.
	if strings.HasSuffix(name, "_ASKPASS") && strings.Contains(strings.ReplaceAll(value, `\`, "/"), "/extensions/git/") {
		return false
	}
	return !matchesName(windowVariables, name) && !matchesName(mapList(c.IgnoreEnv, strings.ToUpper), name)
}
