//go:build integration

package labtest_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/cgrouplab/cgrouplab/harness/labtest"
)

// A program that runs on is checked as it stands. The image is one that
// "cgrouplab images load" gives; any other will do.
func Example() {
	ctx := context.Background()
	ctr, err := testcontainers.Run(ctx, "cgrouplab/memhog", testcontainers.WithCmd("-max=20MiB", "-hold=1m"),
		testcontainers.WithWaitStrategy(wait.ForLog("allocated 20")),
		labtest.WithLimits("--memory=64m", "--memory-swap=64m", "--cpus=0.5"))
	defer testcontainers.TerminateContainer(ctr)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(labtest.Check(ctx, ctr, "running", "working_set_peak > 20*MiB", "working_set_peak < 32*MiB"))
	fmt.Println(labtest.Check(ctx, ctr, "cpu_quota_us == unlimited"))
	// Output:
	// <nil>
	// cpu_quota_us == unlimited; saw cpu_quota_us = 50000
}

// The kernel's last word is kept when the container has ended.
func ExampleCheck() {
	ctx := context.Background()
	ctr, err := testcontainers.Run(ctx, "cgrouplab/memhog", testcontainers.WithWaitStrategy(wait.ForExit()),
		labtest.WithLimits("--memory=32m", "--memory-swap=32m"))
	defer testcontainers.TerminateContainer(ctr)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(labtest.Check(ctx, ctr, "oom_kills == 1", `outcome == "completed"`))
	// Output: outcome == "completed"; saw outcome = "oom-killed"
}

// A caller can use the values itself, and tell a check that failed from one that could not be judged.
func ExampleMeasure() {
	ctx := context.Background()
	ctr, err := testcontainers.Run(ctx, "cgrouplab/memhog", testcontainers.WithWaitStrategy(wait.ForExit()),
		labtest.WithLimits("--memory=32m", "--memory-swap=32m"))
	defer testcontainers.TerminateContainer(ctr)
	if err != nil {
		log.Panic(err)
	}
	values, err := labtest.Measure(ctx, ctr)
	fmt.Println(values.Numbers["oom_kills"], values.Texts["outcome"], err)
	for _, check := range []string{"oom_kills == 0", `stdout contains "done"`} {
		err := labtest.Check(ctx, ctr, check)
		fmt.Println(errors.Is(err, labtest.ErrFailed), errors.Is(err, labtest.ErrNotMeasured))
	}
	// Output:
	// 1 oom-killed <nil>
	// true false
	// false true
}
