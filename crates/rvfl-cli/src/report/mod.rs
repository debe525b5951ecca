pub fn render(_: &rvfl::Fit, _: &rvfl::Data) -> anyhow::Result<String> {
    anyhow::bail!("not yet")
}
