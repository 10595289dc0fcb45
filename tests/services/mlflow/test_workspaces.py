"""An MLflow server with workspaces: quantd serves the one that MLFLOW_WORKSPACE names."""

from tests.services.mlflow.registry import RegistryCase, attempts, module_files, tags_of
from tests.services.servers import MlflowWithWorkspaces, unique
from tests.support.daemon import wait_until


class Workspaces(RegistryCase):
    server = MlflowWithWorkspaces

    def register_in_new_experiment(self):
        """The version, and the experiment's folder."""
        made = self.mlflow.post("experiments/create", name=unique("experiment"))
        folder = self.mlflow.get("experiments/get", **made)["experiment"]["artifact_location"]
        self.assertRegex(folder, r"^mlflow-artifacts:/workspaces/\w+/\d+$")
        source = self.upload(module_files(), folder.removeprefix("mlflow-artifacts:/") + "/model")
        return self.register(source), folder

    def test_a_result_is_in_the_workspace_and_the_experiment_of_its_source(self):
        team = self.mlflow.in_new_workspace()
        for view, env in [(self.mlflow, {}), (team, {"MLFLOW_WORKSPACE": team.workspace})]:
            with self.subTest(env):
                self.mlflow = view
                searched = self.register_in_new_experiment()
                daemon = self.serve(env=env)
                self.result_of(searched[0])
                self.add_webhook(daemon)
                for version, folder in [searched, self.register_in_new_experiment()]:
                    self.assertRegex(self.result_of(version)["source"], f"^{folder}/quantd/")
                    self.assertEqual(self.report_of(version)["summary"]["layers"], 2)
                self.assertEqual(attempts(daemon, "mlflow-event"), ["succeeded"])

    def test_an_event_from_another_workspace_fails_with_the_reason(self):
        namesake = self.register()
        daemon = self.serve()
        self.result_of(namesake)

        self.mlflow = self.mlflow.in_new_workspace()
        self.add_webhook(daemon)
        versions = [self.register(), self.register()]  # the first has the name and number of one in the default
        wait_until(lambda: len(attempts(daemon, "mlflow-event")) == 2)
        self.assertEqual(attempts(daemon, "mlflow-event"), ["failed", "failed"])
        for line in daemon.log("job")[-2:]:
            self.assertEqual(line["level"], "warning")
            self.assertRegex(line["detail"], f'{self.name}/[12], is not in the workspace "default".*MLFLOW_WORKSPACE')
        self.assertEqual([tags_of(self.read(self.name, version["version"])) for version in versions], [{}, {}])

    def test_a_workspace_that_does_not_exist_is_reported(self):
        daemon = self.serve(env={"MLFLOW_WORKSPACE": "nowhere"})
        self.assertIn("nowhere", wait_until(lambda: daemon.log("mlflow_search_failed"))[0]["detail"])
