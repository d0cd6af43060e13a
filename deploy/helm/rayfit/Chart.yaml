apiVersion: v2
name: rayfit
description: rayfit's page, history and job queue, beside one RayCluster or RayService
type: application
version: 0.1.0
appVersion: 0.1.0
