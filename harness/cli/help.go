package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func init() { cobra.EnableCommandSorting = false }

// addGroup adds commands under a heading of the help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		if !cmd.HasSubCommands() {
			putEverydayFlagsFirst(cmd)
		}
		root.AddCommand(cmd)
	}
}

// everydayFlags come first in a command's help, in this order. The others follow in the order in which they were added.
var everydayFlags = strings.Fields(`url load-command goal memory cpus memory-swap env for check case lab engine host
	repeat cgroup threshold strict format ignore save out`)

func putEverydayFlagsFirst(cmd *cobra.Command) {
	var flags []*pflag.Flag
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag) })
	rank := func(flag *pflag.Flag) int {
		if i := slices.Index(everydayFlags, flag.Name); i >= 0 {
			return i
		}
		return len(everydayFlags)
	}
	slices.SortStableFunc(flags, func(a, b *pflag.Flag) int { return rank(a) - rank(b) })
	cmd.ResetFlags()
	cmd.Flags().SortFlags = false
	for _, flag := range flags {
		cmd.Flags().AddFlag(flag)
	}
}
