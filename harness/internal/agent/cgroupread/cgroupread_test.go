package cgroupread

import (
	"os"
	"testing"
)

func TestAContainersCgroupIsTheOneWithItsLimits(t *testing.T) {
	for membership, want := range map[string]string{
		"0::/system.slice/docker-abc.scope/init.scope\n":      "0::/system.slice/docker-abc.scope\n",
		"0::/m.slice/libpod-abc.scope/container/init.scope\n": "0::/m.slice/libpod-abc.scope/container\n",
		"0::/docker/abc/containerd\n":                         "0::/docker/abc\n",
		"4:memory:/docker/abc\n3:rdma:/\n":                    "4:memory:/docker/abc\n3:rdma:/\n",
	} {
		if got := withoutInnerCgroups(membership, "abc"); got != want {
			t.Errorf("%q became %q", membership, got)
		}
	}
}

func TestAProcessOfAnotherContainerIsNotRead(t *testing.T) {
	var r Reader
	request := Request{Containers: []Container{{"0123456789abcdef", os.Getpid()}}, Files: []string{"cpu.stat"}}
	if sample := r.Read(request).Samples[0]; sample.Unreadable == "" || sample.Files != nil {
		t.Errorf("got %+v", sample)
	}
}
