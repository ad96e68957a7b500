package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func (a *app) vmCommand() *cobra.Command {
	return group("vm", "Prepare VMs, or open a shell in one", a.prepareCommand(), a.shellCommand())
}

// parseVMs reads VMs as --host names them, or else returns those given.
func parseVMs(texts []string, otherwise ...string) ([]vm.Spec, error) {
	if len(texts) == 0 {
		texts = otherwise
	}
	specs := make([]vm.Spec, len(texts))
	for i, text := range texts {
		spec, err := vm.ParseSpec(text)
		if err != nil {
			return nil, err
		}
		specs[i] = spec.WithDefaults()
	}
	return specs, nil
}

func (a *app) prepareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prepare [VM]...",
		Short:   "Prepare VMs ahead of a run, and show what is in them",
		Example: "  cgrouplab vm prepare\n  cgrouplab vm prepare vm:v2,driver=systemd",
	}
	format := addFormat(cmd)
	named := cmd.Flags().StringArray("host", nil, "a VM to prepare (default vm:v1 and vm:v2)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		specs, err := parseVMs(append(args, *named...), "vm:v1", "vm:v2")
		if err != nil {
			return err
		}
		var hosts []result.Host
		for _, spec := range specs {
			err := a.withVM(cmd.Context(), spec, func(_ *host.Pool, machine *vm.VM) error {
				e, err := machine.Engine(cmd.Context(), spec.Engines()[0])
				if err == nil {
					hosts = append(hosts, e.Info.Host)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return show(a, format.Format, hosts, []string{"VM", "Accelerator", "Packages"}, func(h result.Host) []string {
			var packages []string
			for _, name := range slices.Sorted(maps.Keys(h.Packages)) {
				packages = append(packages, name+" "+h.Packages[name])
			}
			return []string{h.Spec, h.Accelerator, strings.Join(packages, ", ")}
		})
	}
	return cmd
}

func (a *app) withVM(ctx context.Context, spec vm.Spec, work func(*host.Pool, *vm.VM) error) error {
	return a.withPool(ctx, false, func(pool *host.Pool) error {
		machine, err := pool.VM(ctx, spec)
		if err == nil {
			err = work(pool, machine)
		}
		return inconclusive(err)
	})
}

func (a *app) shellCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shell [VM] [-- COMMAND]",
		Short: "Open a root shell in a new VM, or run a command there",
		Long: `Open a root shell in a new VM, or run a command there, and exit with its code.
The VM is thrown away afterwards.`,
		Example: "  cgrouplab vm shell vm:v1\n  cgrouplab vm shell --load catcg -- docker run --rm --memory 64m " +
			"cgrouplab/catcg",
	}
	named := cmd.Flags().StringArray("host", nil, "the VM (default vm:v2)")
	load := cmd.Flags().StringSlice("load", nil, "shipped `workloads` to load into its engines first")
	attach := cmd.Flags().String("attach", "", "enter the VM that run --keep left at this `socket`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, command := cmd.Context(), []string(nil)
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, command = args[:dash], args[dash:]
		}
		specs, err := parseVMs(append(slices.Clone(args), *named...), "vm:v2")
		if err == nil && len(specs) > 1 {
			err = errors.New("name one VM, and put a command after --")
		}
		if err = errors.Join(err, knownWorkloads(*load)); err != nil {
			return err
		}
		if *attach != "" {
			if len(args)+len(*named)+len(*load) > 0 {
				return errors.New("--attach enters a VM as it is; name no VM, and leave --load out")
			}
			conn, err := vm.Connect(ctx, *attach)
			if err != nil {
				return inconclusive(err)
			}
			defer conn.Disconnect()
			return inconclusive(a.shell(ctx, conn, command))
		}
		return a.withVM(ctx, specs[0], func(pool *host.Pool, machine *vm.VM) error {
			for _, name := range specs[0].Engines() {
				if err := loadIntoVM(ctx, pool, machine, name, *load); err != nil {
					return err
				}
			}
			return a.shell(ctx, machine.Conn, command)
		})
	}
	return cmd
}

func loadIntoVM(ctx context.Context, pool *host.Pool, machine *vm.VM, engineName string, workloads []string) error {
	e, err := machine.Engine(ctx, engineName)
	for _, name := range workloads {
		var img *image.Image
		if err == nil {
			img, err = pool.Builder.Workload(ctx, image.Workload{Name: name, Arch: e.Info.Host.Arch})
		}
		if err == nil {
			_, err = e.LoadAlias(ctx, img)
		}
	}
	return err
}

// shell runs a command in a VM or, without one, a shell.
func (a *app) shell(ctx context.Context, conn vm.Conn, command []string) error {
	if len(command) == 0 {
		command = []string{"bash"}
		if f, ok := a.stdin.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
			columns, rows, _ := term.GetSize(int(f.Fd())) // 0 leaves the size unset
			saved, err := term.MakeRaw(int(f.Fd()))
			if err != nil {
				return err
			}
			defer term.Restore(int(f.Fd()), saved)
			// script gives the shell a terminal of its own.
			command = []string{
				"script", "-qec", fmt.Sprintf("stty rows %d cols %d; cd; exec bash -l", rows, columns), "/dev/null",
			}
		}
	}
	code, err := conn.Exec(ctx, a.stdin, a.stdout,
		slices.Concat([]string{"env", "HOME=/root", "TERM=xterm"}, command)...)
	if err == nil && code != 0 {
		return exitError{code: code}
	}
	return err
}
