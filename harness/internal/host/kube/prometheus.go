package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

// A Prometheus runs on loopback, and scrapes the cAdvisor endpoint of each kubelet through the API server.
type Prometheus struct {
	address, dir string
	daemon       *proc.Daemon
}

// scrapeJob is one node's job. Its arguments are the node, the API server, and the files of the CA and the client.
const scrapeJob = `
- job_name: %[1]s
  scheme: https
  metrics_path: /api/v1/nodes/%[1]s/proxy/metrics/cadvisor
  static_configs: [{targets: [%[2]q], labels: {node: %[1]s}}]
  tls_config: {ca_file: %[3]q, cert_file: %[4]q, key_file: %[4]q}`

// StartPrometheus starts a Prometheus with an empty database, and returns once it has scraped every node.
func (c *Cluster) StartPrometheus(ctx context.Context, program string, interval time.Duration) (*Prometheus, error) {
	plane, sess := c.controlPlane, c.controlPlane.vms.Session
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	p := &Prometheus{address: "127.0.0.1:" + ports[0]}
	if p.dir, err = os.MkdirTemp(sess.Dir, "prometheus"); err != nil {
		return nil, err
	}
	config := fmt.Sprintf("global: {scrape_interval: %dms}\nscrape_configs:", interval.Milliseconds())
	for _, n := range c.nodes {
		config += fmt.Sprintf(scrapeJob, n.Name, plane.address, plane.path("ca.pem"), plane.path("admin.pem"))
	}
	if err := os.WriteFile(filepath.Join(p.dir, "prometheus.yml"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "--config.file=prometheus.yml", "--storage.tsdb.path=data",
		"--web.listen-address="+p.address)
	cmd.Dir, cmd.Env = p.dir, []string{"HOME=" + p.dir}
	if p.daemon, err = proc.Start(cmd, proc.Options{Session: sess.ID, Log: filepath.Join(p.dir, "log")}); err != nil {
		return nil, err
	}
	err = p.daemon.WaitReady(ctx, "Prometheus", controlPlaneTimeout+interval, func(ctx context.Context) error {
		up, err := p.Query(ctx, "sum(up)")
		if err == nil && (len(up) != 1 || up[0] != float64(len(c.nodes))) {
			return errors.New("it has not scraped every node")
		}
		return err
	})
	if err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

// Stop ends Prometheus and removes its database.
func (p *Prometheus) Stop() {
	p.daemon.Stop(0)
	_ = os.RemoveAll(p.dir) // the session's end tries again
}

// Query evaluates PromQL at the present time, and returns the number of a scalar or of each series in a vector.
func (p *Prometheus) Query(ctx context.Context, query string) ([]float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet,
		"http://"+p.address+"/api/v1/query?query="+url.QueryEscape(query), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var reply queryReply
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return nil, fmt.Errorf("the answer of Prometheus: %s: %w", response.Status, err)
	}
	return reply.numbers()
}

type queryReply struct {
	Error string
	Data  struct {
		ResultType string
		Result     json.RawMessage
	}
}

func (r queryReply) numbers() ([]float64, error) {
	// A point is a time, and a number as a string.
	type series struct{ Value [2]json.RawMessage }
	var all []series
	var err error
	switch kind := r.Data.ResultType; {
	case r.Error != "":
		err = errors.New(r.Error)
	case kind == "scalar":
		all = make([]series, 1)
		err = json.Unmarshal(r.Data.Result, &all[0].Value)
	case kind == "vector":
		err = json.Unmarshal(r.Data.Result, &all)
	default:
		err = fmt.Errorf("the query gives a %s; reduce it to a number, as with max_over_time", kind)
	}
	var numbers []float64
	for _, s := range all {
		var text string
		textErr := json.Unmarshal(s.Value[1], &text)
		n, numberErr := strconv.ParseFloat(text, 64)
		numbers, err = append(numbers, n), errors.Join(err, textErr, numberErr)
	}
	return numbers, err
}
