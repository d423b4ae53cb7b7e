package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/internal/importer"
	"github.com/holdfast-mcp/holdfast/internal/statedir"
)

type importFlags struct {
	importer.Request
	dryRun, yes, asJSON, noWarm bool
}

func (a *app) importCommand() *cobra.Command {
	var f importFlags
	command := &cobra.Command{
		Use:   "import [CLIENT or FILE]...",
		Short: "Put your clients' servers behind holdfast",
		Long: `import wraps the command of each stdio server in a client's own config file in
"holdfast stdio", and touches nothing else. It shows its plan first, keeps a
backup, and is safe to repeat. With no argument, it looks for every client:

  ` + strings.Join(importer.Clients(), " "),
		Example: `  holdfast import
  holdfast import cursor --dry-run
  holdfast import .vscode/mcp.json --remote
  holdfast import --undo`,
		ValidArgsFunction: cobra.FixedCompletions(importer.Clients(), cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Targets = args
			return a.runImport(cmd.Context(), f)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&f.Undo, "undo", false, "take holdfast out again, keeping edits made since")
	flags.BoolVar(&f.Remote, "remote", false, "move remote servers into holdfast's config too")
	flags.BoolVar(&f.dryRun, "dry-run", false, "only show what would change")
	flags.BoolVar(&f.noWarm, "no-warm", false, "do not start the imported servers")
	yesFlag(command, &f.yes)
	jsonFlag(command, &f.asJSON)
	return command
}

func (a *app) runImport(ctx context.Context, f importFlags) error {
	dir, err := statedir.Open()
	if err != nil {
		return err
	}
	if program, _ := os.Executable(); strings.Contains(program, string(filepath.Separator)+"go-build") && !f.Undo && !f.dryRun {
		return errors.New("under `go run`, holdfast has no lasting path to give your clients: run `go install ./cmd/holdfast`, then `holdfast import`")
	}
	im, err := newImporter(dir)
	if err != nil {
		return err
	}
	plan, err := im.Plan(ctx, f.Request)
	if err != nil {
		return err
	}
	if !f.asJSON {
		a.printPlan(plan)
	}
	apply := plan.Count() > 0 && !f.dryRun
	if apply {
		if err := a.confirm("Change "+count(plan.Count(), "server")+"?", f.yes); err != nil {
			return err
		}
		if plan, err = im.Apply(ctx, plan); err != nil {
			return err
		}
	}
	if f.asJSON {
		err = a.printJSON(plan)
	} else {
		fmt.Fprintln(a.stdout, importOutcome(plan, f, im.StateDir))
	}
	if apply && !f.noWarm {
		a.warm(ctx, launching(dir), plan)
	}
	return err
}

func newImporter(dir statedir.Dir) (*importer.Importer, error) {
	machine, machineErr := importer.ThisMachine()
	program, programErr := installedPath()
	configPath, configErr := config.DefaultPath()
	return &importer.Importer{Machine: machine, Executable: program, StateDir: dir.Path("import"), ConfigPath: configPath},
		errors.Join(machineErr, programErr, configErr)
}

// installedPath prefers the path by which holdfast was run: a package manager's
// link outlasts the versioned file behind it.
func installedPath() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	link, _ := exec.LookPath(os.Args[0])
	linked, linkErr := os.Stat(link)
	if running, err := os.Stat(program); err == nil && linkErr == nil && os.SameFile(running, linked) {
		return filepath.Abs(link)
	}
	return program, nil
}

func (a *app) printPlan(plan *importer.Plan) {
	leftAlone := func(reason string) string { return a.paint(faint, "left alone: "+oneLine(reason)) }
	for _, file := range plan.Files {
		fmt.Fprintf(a.stdout, "%s  %s\n", a.paint(bold, cmp.Or(file.Client, "File")), oneLine(file.Path))
		if file.Reason != "" {
			fmt.Fprintf(a.stdout, "  %s\n", leftAlone(file.Reason))
		}
		for _, change := range file.Changes {
			name := oneLine(change.Name)
			if change.Project != "" {
				name += " (in " + oneLine(change.Project) + ")"
			}
			if change.Reason != "" {
				fmt.Fprintf(a.stdout, "  %s  %s\n", name, leftAlone(change.Reason))
				continue
			}
			fmt.Fprintf(a.stdout, "  %s\n    %s\n    %s\n", name, a.paint(red, "- "+oneLine(change.Before)), a.paint(green, "+ "+oneLine(change.After)))
		}
		fmt.Fprintln(a.stdout)
	}
}

func importOutcome(plan *importer.Plan, f importFlags, backups string) string {
	servers := count(plan.Count(), "server")
	switch {
	case plan.Count() == 0 && f.Undo:
		return "Nothing to undo."
	case len(plan.Files) == 0:
		return "Found no servers. To import a file kept elsewhere: holdfast import FILE"
	case plan.Count() == 0:
		return "Nothing to change."
	case f.dryRun:
		return "This would change " + servers + "."
	case f.Undo:
		return "Restored " + servers + ". Restart your clients."
	}
	return fmt.Sprintf("Imported %s. Restart your clients.\nBackups are in %s. To go back: holdfast import --undo", servers, backups)
}
