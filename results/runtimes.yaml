version: 1
name: runtimes
title: The JVM and Node.js size their heaps from the memory limit
about: >-
  Unlike Go, both read the container's memory limit as they start. The JVM takes a quarter
  of it for its heap, which leaves most of a small container unused unless you set
  -XX:MaxRAMPercentage. Node.js takes about half. Neither knows anything of cgrouplab: any
  image will do, and capture takes the numbers from what it prints. This lab pulls two.
defaults:
  timeout: 3m
  expect:
    - outcome == "completed"
cases:
  - name: jvm, no limit
    <<: &jvm
      image: localhost/debian-jvm:bookworm
      args: [sh, -c, java -XX:+PrintFlagsFinal -version | grep ' MaxHeapSize']
      capture: {heap: 'MaxHeapSize += (\d+)'}
    expect: [reported.heap > 256*MiB]
  - name: jvm, 512m
    <<: *jvm
    limits: {memory: 512m}
    expect: [reported.heap == 128*MiB]
  - name: node, no limit
    <<: &node
      image: localhost/debian-node:bookworm
      args: [node, -p, "'heap limit ' + v8.getHeapStatistics().heap_size_limit"]
      capture: {heap: 'heap limit (\d+)'}
    expect: [reported.heap > 512*MiB]
  - name: node, 512m
    <<: *node
    limits: {memory: 512m}
    expect: [reported.heap >= 256*MiB, reported.heap < 320*MiB]
table: [memory_max, {heading: Largest heap, value: reported.heap, unit: bytes}]
