package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend/pod"
)

func (a *app) cleanCommand() *cobra.Command {
	type summary struct {
		Removed host.Cleaned         `json:"removed"`
		Dir     string               `json:"cache_dir"`
		Bytes   map[cache.Kind]int64 `json:"cache_bytes"`
		Freed   bool                 `json:"cache_freed"`
	}
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Remove what killed or kept runs left behind, and show the cache",
		Long: `Remove what killed or kept runs left behind, and show the size of the cache.
This never touches a run that is in progress, or anything that cgrouplab did not create.`,
		Args: cobra.NoArgs,
	}
	format := addFormat(cmd)
	free := cmd.Flags().Bool("cache", false, "also free the cache, and remove cgrouplab's images from your engines")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := cache.Open(a.log)
		if err != nil {
			return err
		}
		s := summary{Dir: c.Dir, Bytes: map[cache.Kind]int64{}}
		namespaceErr := pod.Clean(cmd.Context(), c)
		s.Removed, err = host.Clean(cmd.Context(), c, *free)
		err = errors.Join(namespaceErr, err)
		for _, kind := range cache.Kinds {
			s.Bytes[kind] = c.Size(kind)
		}
		if *free {
			freeErr := session.PruneCache(c)
			s.Freed, err = freeErr == nil, errors.Join(err, freeErr)
		}
		if format.Format == render.JSON {
			return errors.Join(inconclusive(err), show(a, render.JSON, []summary{s}, nil, nil))
		}
		fmt.Fprintf(a.stdout, "Removed the leftovers of %s, and %s and %s from your engines.\n\n",
			render.Plural(s.Removed.Runs, "run"), render.Plural(s.Removed.Containers, "container"),
			render.Plural(s.Removed.Images, "image"))
		state := "Size (--cache frees it)"
		if s.Freed {
			state = "Freed"
		}
		return errors.Join(inconclusive(err),
			show(a, render.Text, cache.Kinds, []string{"In " + c.Dir, state}, func(kind cache.Kind) []string {
				return []string{string(kind), render.Human(metric.Num(s.Bytes[kind]), metric.Bytes, false)}
			}))
	}
	return cmd
}

func tunnelCommand() *cobra.Command {
	return &cobra.Command{
		Use:    kube.TunnelCommand,
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return inconclusive(kube.ServeTunnel(cmd.Context(), args[0]))
		},
	}
}
