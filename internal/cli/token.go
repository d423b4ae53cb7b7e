package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/auth"
	"github.com/holdfast-mcp/holdfast/internal/config"
)

func (a *app) tokenCommand() *cobra.Command {
	var (
		path   string
		rights config.Principal
	)
	command := &cobra.Command{
		Use:   "token NAME",
		Short: "Make a Bearer token for a principal",
		Long: `token prints a new token, once, and writes only its hash into the config. A
principal that is there already keeps its rights, and its old token stops working.
So does the token that serve prints, as soon as there is any principal.`,
		Example: `  holdfast token ci --allow 'files__read_*'
  holdfast token operator --admin`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := args[0]
			if old, err := config.Load(path); err == nil {
				_, exists := old.Principals[name]
				if exists && slices.ContainsFunc([]string{"allow", "deny", "admin", "approves"}, cmd.Flags().Changed) {
					return fmt.Errorf("%s is a principal already; change its rights in %s, or leave the flags out to replace its token", name, old.Path)
				}
			}
			token, hash := auth.NewToken()
			if err := config.SetTokenHash(path, name, hash, rights); err != nil {
				return err
			}
			fmt.Fprintf(a.stderr, "This token is not shown again. Clients send it as \"Authorization: Bearer TOKEN\".\n")
			fmt.Fprintln(a.stdout, token)
			return a.applyEdit(cmd.Context(), path)
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&rights.Allow, "allow", []string{"*"}, "the `TOOLS` that it may use, as globs of SERVER__TOOL")
	flags.StringSliceVar(&rights.Deny, "deny", nil, "the `TOOLS` that it may not use")
	flags.BoolVar(&rights.Admin, "admin", false, "let it manage servers and decide anyone's held calls")
	flags.BoolVar(&rights.Approves, "approves", false, "let it decide its own held calls")
	configFlag(command, &path)
	return command
}
