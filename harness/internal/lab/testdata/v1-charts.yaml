version: 1
name: charts
defaults: {workload: memhog}
cases:
  - {name: one, limits: {memory: 64m}, expect: [oom_kills == 0]}
  - {name: two, containers: {web: {}, db: {}}, expect: none}
tables:
  - title: One container
    cases: [one]
    columns: [{heading: Peak, value: memory_peak}, {value: memory_max, pin: true}, outcome]
  - title: Two containers
    cases: [two]
    rows: [web, db]
    columns: [$row.memory_peak]
chart: {type: bars, values: [Peak], limit: memory_max, labels: [outcome], cases: [one]}
