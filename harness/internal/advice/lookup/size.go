package lookup

import (
	"slices"

	"al.essio.dev/pkg/shellescape"
	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
)

// SizeHint says what the commands of SizeContainer and SizePod still lack.
const SizeHint = "For a service, add --url, --requests or --load-command."

// SizeContainer returns the command that measures what a container's program needs.
func SizeContainer(c engine.Existing) string {
	if files, service := ComposeService(c.Labels); files != nil && service != "" {
		return shellescape.QuoteCommand([]string{"cgrouplab", "size", files[0], "--service", service})
	}
	return sizeImage(c.Image, nil, c.Args)
}

// SizePod is SizeContainer for a container of a pod.
func SizePod(c *corev1.Container) string {
	if len(c.Command) == 0 {
		return sizeImage(c.Image, nil, c.Args)
	}
	return sizeImage(c.Image, []string{"--entrypoint", c.Command[0]}, slices.Concat(c.Command[1:], c.Args))
}

func sizeImage(image string, flags, args []string) string {
	words := slices.Concat([]string{"cgrouplab", "size"}, flags, []string{image})
	if len(args) > 0 {
		words = slices.Concat(words, []string{"--"}, args)
	}
	return shellescape.QuoteCommand(words)
}
