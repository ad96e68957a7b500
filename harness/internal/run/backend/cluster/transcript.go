package cluster

import (
	"context"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

const (
	// maxStatuses is how many pods have their status in a transcript.
	maxStatuses       = 8
	transcriptTimeout = 20 * time.Second
)

// takeTranscript keeps the case's manifests, and what kubectl says of its pods now. A command that fails is left out,
// since no verdict rests on it.
func (s *sandbox) takeTranscript(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, transcriptTimeout)
	defer cancel()
	kubectl := func(args ...string) (string, bool) {
		out, err := s.Kubectl(ctx, args...).CombinedOutput()
		return string(out), err == nil
	}

	for _, m := range s.spec.Manifests {
		s.addToTranscript("cat "+m.Name+".yaml", m.Text())
	}
	if out, ok := kubectl("get", "pods"); ok {
		s.addToTranscript("kubectl get pods", out)
	}
	list, _ := kubectl("get", "pods", "-o", "jsonpath={.items[*].metadata.name}")
	names := strings.Fields(list)
	for _, name := range names[:min(len(names), maxStatuses)] {
		out, ok := kubectl("get", "pod", name, "-o", "yaml")
		_, status, found := strings.Cut(out, "\nstatus:")
		// kubectl breaks long lines, which would hide a secret from the masking of records.
		if docs, err := yamltree.Parse([]byte("status:" + status)); ok && found && err == nil {
			s.addToTranscript("kubectl get pod "+name+" -o yaml | sed -n '/^status:/,$p'", yamltree.Block(docs[0]))
		}
	}
	if out, ok := kubectl("get", "events"); ok {
		s.addToTranscript("kubectl get events", out)
	}
}

func (s *sandbox) addToTranscript(command, output string) {
	var bounded observe.OutputBuffer
	_, _ = bounded.Write([]byte(output)) // it takes every write
	s.transcript = append(s.transcript, result.Exchange{Command: command, Output: bounded.Excerpt()})
}
