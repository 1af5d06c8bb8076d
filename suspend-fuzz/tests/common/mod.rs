use clap::Parser;
use suspend_fuzz::Campaign;

/// The campaign that these command-line options describe.
pub fn campaign(options: &[&str]) -> Campaign {
    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        campaign: Campaign,
    }
    Line::parse_from(["suspend-fuzz"].iter().chain(options)).campaign
}
