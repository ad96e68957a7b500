package kube

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/toolchain"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// kubeletFile is the component of a setting in the kubelet's configuration file.
const kubeletFile = "KubeletConfiguration"

// settings lists the timers whose defaults are known, as of Kubernetes 1.34. Those
// with a Value are shortened in every cluster, unless a lab sets them itself.
var settings = []result.Setting{
	{Component: kubeletFile, Name: "nodeStatusUpdateFrequency", Default: "10s", Value: "2s"},
	{Component: kubeletFile, Name: "evictionPressureTransitionPeriod", Default: "5m", Value: "10s"},
	{Component: kubeletFile, Name: "nodeLeaseDurationSeconds", Default: "40"},
	{Component: kubeletFile, Name: "imageMinimumGCAge", Default: "2m"},
	{Component: kubeletFile, Name: "singleProcessOOMKill", Default: "false on v2"},
	{Component: kubeletFile, Name: "evictionHard", Default: "memory.available 100Mi, nodefs.available 10%, and more"},
	{Component: model.Kubelet, Name: "housekeeping-interval", Default: "10s", Value: "2s"},
	{Component: model.ControllerManager, Name: "node-monitor-period", Default: "5s", Value: "1s"},
	{Component: model.ControllerManager, Name: "node-monitor-grace-period", Default: "50s"},
	{Component: model.ControllerManager, Name: "node-startup-grace-period", Default: "1m"},
	{Component: model.ControllerManager, Name: "node-eviction-rate", Default: "0.1"},
	{Component: model.APIServer, Name: "default-not-ready-toleration-seconds", Default: "300"},
	{Component: model.APIServer, Name: "default-unreachable-toleration-seconds", Default: "300"},
}

// A Config is all that two cases must have in common to share a cluster.
type Config struct {
	vm       vm.Spec
	nodes    []string
	version  string // as the lab asks for it, or ""
	programs toolchain.Kube
	// changed holds what differs from Kubernetes' defaults, and kubelet those
	// settings that go in its file.
	changed []result.Setting
	kubelet map[string]json.RawMessage
}

// Options are what a lab asks of a cluster.
type Options struct {
	VM       vm.Spec
	Nodes    []string
	Version  string
	Programs toolchain.Kube
	// Kubelet is a JSON object with keys of a KubeletConfiguration, and Flags holds flags by component.
	Kubelet []byte
	Flags   map[string]map[string]string
}

// VM returns the spec of the nodes' VMs.
func (c Config) VM() vm.Spec { return c.vm }

// NewConfig returns the configuration for some options, with the timers that are shortened by default.
func NewConfig(options Options) (Config, error) {
	c := Config{
		vm:       options.VM,
		nodes:    options.Nodes,
		version:  options.Version,
		programs: options.Programs,
		kubelet:  map[string]json.RawMessage{},
	}
	c.vm.Kubelet = options.Programs[model.Kubelet]
	for _, s := range settings {
		switch {
		case s.Value == "":
		case s.Component == kubeletFile:
			c.kubelet[s.Name] = fmt.Appendf(nil, "%q", s.Value)
		default:
			c.set(s.Component, s.Name, s.Value)
		}
	}
	err := json.Unmarshal(options.Kubelet, &c.kubelet)
	for name, value := range c.kubelet {
		c.set(kubeletFile, name, strings.ReplaceAll(string(value), `"`, ""))
	}
	for component, flags := range options.Flags {
		for name, value := range flags {
			c.set(component, name, value)
		}
	}
	slices.SortFunc(c.changed, func(a, b result.Setting) int {
		return cmp.Compare(a.Component+" "+a.Name, b.Component+" "+b.Name)
	})
	return c, err
}

func (c *Config) set(component, name, value string) {
	same := func(s result.Setting) bool { return s.Component == component && s.Name == name }
	s := result.Setting{Component: component, Name: name, Value: value}
	if i := slices.IndexFunc(settings, same); i >= 0 {
		s.Default = settings[i].Default
	}
	c.changed = append(slices.DeleteFunc(c.changed, same), s)
}

func (c Config) key() string {
	return fmt.Sprint(c.vm, c.vm.Kubelet, c.nodes, c.version, c.changed)
}

func (c Config) flags(component string) (flags []string) {
	for _, s := range c.changed {
		if s.Component == component {
			flags = append(flags, "--"+s.Name+"="+s.Value)
		}
	}
	return flags
}

// kubeletConfig returns the kubelet's file: what it needs to run in a VM, with
// the lab's keys over that.
func (c Config) kubeletConfig() ([]byte, error) {
	var config map[string]json.RawMessage
	err := json.Unmarshal(fmt.Appendf(nil, `{
		"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"cgroupDriver": %q, "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
		"failSwapOn": false, "makeIPTablesUtilChains": false, "healthzPort": 0,
		"tlsCertFile": "/etc/kubernetes/node.pem", "tlsPrivateKeyFile": "/etc/kubernetes/node.pem",
		"authentication": {"x509": {"clientCAFile": "/etc/kubernetes/ca.pem"}, "webhook": {"enabled": false}},
		"authorization": {"mode": "AlwaysAllow"}
	}`, c.vm.Driver), &config)
	if err != nil {
		return nil, err
	}
	// Older kubelets do not know this key, and from 1.35 they refuse v1 without it.
	if version, err := model.ParseVersion(c.version); err != nil || version.AtLeast(model.Version{1, 31}) {
		config["failCgroupV1"] = json.RawMessage("false")
	}
	maps.Copy(config, c.kubelet)
	return json.Marshal(config)
}
